/*
 * vigil.h - an operation that does nothing, held while a client waits on a program (program.h).
 *
 * It gives that wait what a command has: the gate's refusals and questions, answers that hold until
 * its end, and the check of git's files before and after. The guest has no part in it.
 */
#pragma once

#include "sandbox/hearing.h"

struct vigil {
    struct request request;
    struct hearing hearing;
    struct mishaps mishaps;
    int64_t asking_ms; /* how long the user has taken over questions */
};

/* It needs dropping either way, and must not move. */
int vigil_begin(struct vigil *vigil, const struct sandbox *sandbox, struct err *e);
void vigil_drop(struct vigil *vigil);

/* Waits once, and returns whether `fd` is readable. It may return 0 before the deadline. */
int vigil_wait(struct vigil *vigil, int fd, int64_t deadline_ms, const struct cancel *cancel,
               struct err *e);

/* When this returns, `mishaps` is complete and git's files have been checked. */
int vigil_end(struct vigil *vigil, const struct cancel *cancel, struct err *e);
