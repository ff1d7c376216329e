/*
 * exec.h - run a program in a sandbox, with its input and output streamed.
 */
#pragma once

#include "sandbox/hearing.h"

struct exec {
    struct exec_request request;
    struct output output;
    int input_fd; /* read if request.has_input */
    /* In place of reading input_fd, once that is readable; may be NULL. Gets the output's context.
     * Returns whether more may follow. */
    bool (*take_input)(void *context, struct buf *into);
    int resize_fd;    /* with request.terminal: signals that input_fd's size has changed */
    int64_t grace_ms; /* how long a cancelled program has before it is killed */
    int (*stop_signal)(void *context); /* which signal to cancel it with; SIGTERM if NULL */
};

struct exec_result {
    struct exec_reply reply;
    struct buf storage; /* what the reply points into */
    bool ended;         /* there is a reply, as there may be after a cancel too */
    struct mishaps mishaps;
};

void exec_result_drop(struct exec_result *result);

/* `result` starts zeroed. A cancel stops all that the program started, waits for its last output,
 * and then fails. A program that cannot be run fails as guest/child.h says, and a directory that
 * cannot be entered with -ENOTDIR. The sandbox's observer hears from the gate meanwhile, and the
 * time that it takes over a question does not count towards the request's timeout. */
int sandbox_exec(const struct sandbox *sandbox, struct exec *exec, struct exec_result *result,
                 const struct cancel *cancel, struct err *e);
