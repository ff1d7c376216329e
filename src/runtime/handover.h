/*
 * handover.h - start the guest at the far end of a command that gives a shell's stdio.
 *
 * The shell is told to make a private folder, to store the guest there as it arrives on stdin, and
 * to become it, as a lodger (guest/lodger.h). The command's stdio is then the guest's stream. This
 * takes a POSIX sh with mkdir, chmod, rm, and head or dd. Whatever else the command prints is kept,
 * to explain a failure with. None of it is trusted.
 *
 * A pod has the folder already, and there the guest passes the stream on: see guest/pod.h.
 */
#pragma once

#include <sys/types.h>

#include "base/cancel.h"
#include "base/notice.h"
#include "base/tail.h"

struct handover_plan {
    const char *title;   /* the command, as messages name it */
    char *const *argv;   /* run on the host, with no terminal */
    char *const *env;    /* as in struct process */
    int64_t patience_ms; /* for each step, and for each piece of the guest */
    bool leaves_running; /* what is in the background outlives the stream */
    bool is_for_pod;
    const struct notifier *notifier;
    const struct cancel *cancel;
};

struct handover {
    char *title;
    pid_t pid;               /* of the command, which leads a process group; 0 once it is reaped */
    int status;              /* it then had; -1 if it had to be killed */
    struct tail *complaints; /* its stderr */
    int stream;              /* its stdin and stdout */
    bool has_shell;
};

#define HANDOVER_INIT ((struct handover){.stream = -1})

/* Returns the stream, on which the guest waits for its greeting. Needs ending either way. */
int handover_start(struct handover *handover, const struct handover_plan *plan, struct err *e);

/* The stream has ended by itself: says why, in the command's own words. */
void handover_explain(struct handover *handover, struct err *e);

/* Ends the stream, gives the guest time to clear up, and then ends the command. */
void handover_end(struct handover *handover);
