/*
 * crew.h - shares out the numbers below a count among threads, and waits for them.
 */
#pragma once

#include "core/err.h"

/* One thread's place in the crew. */
struct hand {
    struct crew *crew;
    bool is_caller;
    size_t next, end;
};

/* How many threads are worth having on this machine, up to `most`. */
unsigned crew_size(unsigned most);

/* Calls `work` once in each thread, the caller's among them, and returns a failure if any did. It
 * makes do with fewer threads if it must. The others get no signals. */
int crew_run(size_t count, unsigned threads,
             int (*work)(struct hand *hand, void *context, struct err *e), void *context,
             struct err *e);

/* Numbers come in ascending runs. False once none is left, or another thread has failed. */
bool crew_next(struct hand *hand, size_t *out);

bool crew_has_failed(const struct hand *hand);
