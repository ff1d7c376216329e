#include "serve/rpc/seats.h"

#include <sys/eventfd.h>

#include "core/fd.h"

void seats_init(struct seats *seats) {
    *seats = (struct seats){PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&seats->waiting);
}

/* Under the lock. */
static bool try_take(struct seats *seats, struct seat *seat) {
    seat->is_taken =
        seats->taken < SEATS_MAX && (!seat->is_for_command || seats->commands < SEATS_FOR_COMMANDS);
    seats->taken += seat->is_taken;
    seats->commands += seat->is_taken && seat->is_for_command;
    return seat->is_taken;
}

int seats_take(struct seats *seats, struct seat *seat, const struct notifier *notifier,
               const struct cancel *cancel, struct err *e) {
    pthread_mutex_lock(&seats->lock);
    bool waits = !try_take(seats, seat);
    seat->bell_fd = waits ? eventfd(0, EFD_CLOEXEC) : -1;
    if (seat->bell_fd >= 0) {
        TAILQ_INSERT_TAIL(&seats->waiting, seat, queue);
    }
    pthread_mutex_unlock(&seats->lock);

    if (seat->bell_fd < 0) {
        return waits ? err_sys(e, "wait for the call's turn") : 0;
    }
    if (seat->is_for_command) {
        notify(notifier, NOTICE_INFO, "the command waits its turn: a sandbox runs %d at a time",
               SEATS_FOR_COMMANDS);
    }
    struct pollfd bell = {seat->bell_fd, POLLIN, 0};
    return cancel_poll(cancel, &bell, 1, CLOCK_NEVER, e) < 0 ? e->code : 0;
}

/* Under the lock. One seat has come free, and it may be a command's. */
static void call_next(struct seats *seats) {
    struct seat *next;

    TAILQ_FOREACH(next, &seats->waiting, queue) {
        if (try_take(seats, next)) {
            TAILQ_REMOVE(&seats->waiting, next, queue);
            eventfd_write(next->bell_fd, 1);
            return;
        }
    }
}

void seats_give_back(struct seats *seats, struct seat *seat) {
    pthread_mutex_lock(&seats->lock);
    if (seat->is_taken) {
        seats->taken--;
        seats->commands -= seat->is_for_command;
        call_next(seats);
    } else if (seat->bell_fd >= 0) {
        TAILQ_REMOVE(&seats->waiting, seat, queue);
    }
    pthread_mutex_unlock(&seats->lock);
    fd_drop(&seat->bell_fd);
}
