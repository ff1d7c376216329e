/*
 * bell.h - a lock, and the means for one thread to wait until what it guards has changed.
 */
#pragma once

#include <pthread.h>

#include "core/clock.h"

struct bell {
    pthread_mutex_t lock;
    pthread_cond_t rung;
};

#define BELL_INIT ((struct bell){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

static inline void bell_lock(struct bell *bell) {
    pthread_mutex_lock(&bell->lock);
}

static inline void bell_unlock(struct bell *bell) {
    pthread_mutex_unlock(&bell->lock);
}

/* These two are for the lock's holder. A wait may end for no reason. */
static inline void bell_ring(struct bell *bell) {
    pthread_cond_signal(&bell->rung);
}

static inline void bell_wait(struct bell *bell, int64_t deadline_ms) {
    if (deadline_ms == CLOCK_NEVER) {
        pthread_cond_wait(&bell->rung, &bell->lock);
        return;
    }
    struct timespec deadline = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    pthread_cond_clockwait(&bell->rung, &bell->lock, CLOCK_MONOTONIC, &deadline);
}
