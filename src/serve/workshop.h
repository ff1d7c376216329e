/*
 * workshop.h - hutch's tools, for the calls of an agent that is not ours. It knows no protocol.
 *
 * The first call starts the sandbox, and one that finds it dead replaces it. Each call that may
 * change something is a turn for `hutch undo`. Calls come on any number of threads, and all that
 * follows `turnstile` below is changed only by one that is alone inside.
 */
#pragma once

#include <stdatomic.h>

#include "serve/turnstile.h"
#include "session/bare.h"
#include "session/toolset.h"

#define WORKSHOP_RESULT_MAX (32 * TOOL_OUTPUT_BYTES)

struct chore {
    const struct tool *tool;
    json_t *arguments; /* an object */
    struct cancel cancel;

    /* For questions, and to hear on the chore's own thread of EVENT_TOOL_OUTPUT and EVENT_NOTICE.
     * Only those events' text and notice are set. */
    struct event_sink sink;

    struct buf text; /* the result, for a model */
    json_t *images;  /* and its pictures, as in a message */
    bool has_failed;

    struct ticket ticket;
    unsigned replacements; /* that there had been when it came */
    struct strv cures;     /* the rules that would have let it through the gate */
    struct strv remarks;   /* notices that go into the result, */
    bool takes_remarks;    /* as long as this is set */
};

/* Starts zeroed, and must not move. */
struct workshop {
    struct toolset tools;
    struct skills skills;
    char *about[2]; /* what the sandbox is, for a model; by whether the user can be asked */
    struct notifier log;
    struct cancel ending;
    atomic_uint replacements;

    struct turnstile turnstile;
    struct bare bare;
    struct shell shell;
    struct consent consent;
    struct chore *sole;
    struct err loss; /* of a sandbox that has not been replaced yet */
    struct buf news; /* of a replacement, until a model has had them */
};

/* Starts nothing, and any failure is a usage error. A start goes on when its chore is cancelled,
 * so that a long pull outlasts an impatient caller; only `ending` stops it. The settings must
 * outlive the workshop, which needs dropping either way. */
int workshop_open(struct workshop *workshop, const struct settings *settings, struct notifier log,
                  struct cancel ending, struct err *e);

/* With no chore left: saves what is left in a copy. */
int workshop_finish(struct workshop *workshop, const struct cancel *cancel, struct err *e);

/* Returns once the sandbox is gone. */
void workshop_drop(struct workshop *workshop);

/* Gives the chore its place in line, without waiting. Its first four members are set, and the
 * others zeroed. workshop_run() must follow, on any thread. */
void workshop_accept(struct workshop *workshop, struct chore *chore);

/* Every failure is told in the chore's result. */
void workshop_run(struct workshop *workshop, struct chore *chore);

/* Call it after firing a chore's token. */
void workshop_stir(struct workshop *workshop);

void chore_drop(struct chore *chore);
