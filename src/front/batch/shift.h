/*
 * shift.h - the threads of a batch. Each takes the next task, runs it and writes its result.
 */
#pragma once

#include "front/batch/results.h"
#include "front/batch/stint.h"

struct shift_plan {
    const struct leeway *leeway;
    const struct tasks *tasks; /* those that are not finished are run */
    size_t jobs;
    struct results *results; /* NULL for stdout */
    struct board *board;
    int signals_fd;
};

/* Returns once every sandbox is gone: with 0, or the signal that stopped it. It fails, and stops
 * too, if a result cannot be written, or if task after task fails for a cause outside it. A later
 * signal ends the process at once. */
int shift_run(const struct shift_plan *plan, struct err *e);
