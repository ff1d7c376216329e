/*
 * descendants.h - a program that this process started, and every process below it.
 *
 * This process becomes a subreaper, so whatever the program starts stays below it, also after
 * setsid() or a double fork, and nothing that another call started is ever there.
 */
#pragma once

#include <sys/types.h>

#include "core/err.h"

struct descendants {
    int signals;  /* readable when there is something to reap */
    pid_t leader; /* the program; the caller sets this */
    bool exited;  /* the program has, with this status: 128 + N after signal N */
    uint32_t status;
    bool all_gone;
};

/* SIGCHLD must be blocked. */
int descendants_watch(struct descendants *descendants, struct err *e);

void descendants_drop(struct descendants *descendants);

void descendants_reap(struct descendants *descendants);
void descendants_signal(int number);

/* Returns when all are gone, or one that is stuck in the kernel has been given up on. */
void descendants_kill(struct descendants *descendants);

/* Of processes and threads, which is what a limit on "pids" counts. */
struct census {
    uint64_t ours, all;
};

struct census descendants_count(void);
