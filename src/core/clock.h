/*
 * clock.h - time that only moves forward, and deadlines in it.
 */
#pragma once

#include <limits.h>
#include <time.h>

#include "core/core.h"

#define CLOCK_NEVER INT64_MAX

static inline int64_t clock_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The one exception: the calendar's time, for what is stored. */
static inline int64_t clock_wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The deadline of a time limit, where 0 means no limit. */
static inline int64_t clock_deadline_ms(int64_t limit_ms) {
    return limit_ms > 0 ? clock_now_ms() + limit_ms : CLOCK_NEVER;
}

/* The timeout to give poll() so that it wakes at the deadline. */
static inline int clock_poll_timeout(int64_t deadline_ms) {
    if (deadline_ms == CLOCK_NEVER) {
        return -1;
    }
    int64_t left_ms = deadline_ms - clock_now_ms();
    return (int)MAX(0, MIN(left_ms, INT_MAX));
}
