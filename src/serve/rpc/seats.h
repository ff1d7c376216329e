/*
 * seats.h - which of a client's calls a sandbox is given now, and which wait. Any thread may ask.
 *
 * A keeper serves only so many operations, and one that waits in its backlog hears no cancel. So
 * calls wait here instead. Commands may run for ever, so they never get the last seats.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/cancel.h"
#include "base/notice.h"

#define SEATS_FOR_COMMANDS 100
#define SEATS_MAX 120 /* which leaves the keeper room for other clients */

struct seat {
    bool is_for_command, is_taken;
    int bell_fd; /* while it waits */
    TAILQ_ENTRY(seat) queue;
};

struct seats {
    pthread_mutex_t lock;
    unsigned taken, commands;
    TAILQ_HEAD(, seat) waiting;
};

void seats_init(struct seats *seats);

/* Waits its turn. A command that has to wait says so to the notifier. */
int seats_take(struct seats *seats, struct seat *seat, const struct notifier *notifier,
               const struct cancel *cancel, struct err *e);

/* For every seat that was asked for, whether or not it was got. */
void seats_give_back(struct seats *seats, struct seat *seat);
