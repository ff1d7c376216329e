/*
 * pulse.h - keeps a file's time up to date, so that after a kill it says when that was.
 */
#pragma once

#include <pthread.h>

#include "core/core.h"

#define PULSE_MS 100

/* Starts zeroed, and must not move while it beats. */
struct pulse {
    bool beats;
    pthread_t thread;
    int fd, stop_fd;
};

/* `fd` is borrowed. If there is no thread to be had, the time stays as it is. */
void pulse_start(struct pulse *pulse, int fd);
void pulse_stop(struct pulse *pulse);
