/*
 * cancel.h - how anything that waits is told to give up.
 *
 * A token is a descriptor that turns readable, and a deadline. Looking at it does not reset it, so
 * every layer on the way up sees the same answer. NULL is a token that never fires.
 */
#pragma once

#include <poll.h>

#include "core/clock.h"
#include "core/err.h"

struct cancel {
    int fd; /* -1 for none */
    int64_t deadline_ms;
};

#define CANCEL_INTERRUPTED (-ECANCELED)
#define CANCEL_EXPIRED (-ETIME)

static inline bool cancel_is_cause(int code) {
    return code == CANCEL_INTERRUPTED || code == CANCEL_EXPIRED;
}

/* The same token, which also fires once `ms` have passed. */
static inline struct cancel cancel_within(const struct cancel *cancel, int64_t ms) {
    struct cancel sooner = cancel ? *cancel : (struct cancel){-1, CLOCK_NEVER};
    int64_t deadline_ms = clock_deadline_ms(ms);

    sooner.deadline_ms = MIN(sooner.deadline_ms, deadline_ms);
    return sooner;
}

/* 0, or one of the two codes above. */
int cancel_check(const struct cancel *cancel, struct err *e);

/* poll(), for a few descriptors, that also gives up when the token fires. Returns how many are
 * ready, which is 0 only once `deadline_ms` has passed. */
int cancel_poll(const struct cancel *cancel, struct pollfd *fds, size_t count, int64_t deadline_ms,
                struct err *e);

int cancel_sleep(const struct cancel *cancel, int64_t ms, struct err *e);
