#include "model/brake.h"

#include <sys/eventfd.h>

#include "core/fd.h"
#include "model/model.h"

#define FIRST_PAUSE_MS 250

/* Only the first in the queue is ever woken. As it goes, it wakes the next. */
struct brake_waiter {
    struct brake_waiter *previous, *next;
    int wake_fd;
};

static void wake_first(const struct brake *brake) {
    if (brake->first) {
        eventfd_write(brake->first->wake_fd, 1);
    }
}

static void join_queue(struct brake *brake, struct brake_waiter *waiter) {
    waiter->previous = brake->last;
    *(brake->last ? &brake->last->next : &brake->first) = waiter;
    brake->last = waiter;
}

static void leave_queue(struct brake *brake, const struct brake_waiter *waiter) {
    *(waiter->previous ? &waiter->previous->next : &brake->first) = waiter->next;
    *(waiter->next ? &waiter->next->previous : &brake->last) = waiter->previous;
    wake_first(brake);
}

/* When the first in the queue may go, unless something changes. */
static int64_t next_turn_ms(const struct brake *brake) {
    return brake->places == 0 || brake->under_way < brake->places ? brake->open_at_ms : CLOCK_NEVER;
}

/* Lets go of the lock while it sleeps. */
static int await_turn(struct brake *brake, const struct brake_pass *pass,
                      const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct brake_waiter waiter = {.wake_fd = wake_fd};
    int r = 0;

    if (wake_fd < 0) {
        return err_sys(e, "wait for the model's rate limit");
    }
    join_queue(brake, &waiter);
    while (r >= 0) {
        int64_t turn_ms = brake->first == &waiter ? next_turn_ms(brake) : CLOCK_NEVER;
        if (pass->defeats != brake->defeats) {
            r = err_set(e, MODEL_THROTTLED,
                        "the model's server kept answering that it gets too many requests. Check "
                        "the account's rate limit, or try again later");
        } else if (turn_ms <= clock_now_ms()) {
            break;
        } else {
            pthread_mutex_unlock(&brake->lock);
            r = cancel_poll(cancel, &(struct pollfd){wake_fd, POLLIN, 0}, 1, turn_ms, e);
            eventfd_read(wake_fd, &(eventfd_t){0});
            pthread_mutex_lock(&brake->lock);
        }
    }
    leave_queue(brake, &waiter);
    return MIN(r, 0);
}

int brake_enter(struct brake *brake, struct brake_pass *pass, const struct cancel *cancel,
                struct err *e) {
    pthread_mutex_lock(&brake->lock);
    if (!pass->is_known) {
        *pass = (struct brake_pass){true, .defeats = brake->defeats};
    }
    bool is_clear = !brake->first && next_turn_ms(brake) <= clock_now_ms();
    int r = is_clear ? 0 : await_turn(brake, pass, cancel, e);
    brake->under_way += r == 0;
    pass->pauses = brake->pauses;
    pthread_mutex_unlock(&brake->lock);
    return r;
}

void brake_leave(struct brake *brake, bool has_reply) {
    pthread_mutex_lock(&brake->lock);
    brake->under_way--;
    if (has_reply) {
        brake->strikes = 0;
    }
    if (has_reply && brake->places > 0 && ++brake->replies == BRAKE_REPLIES_PER_PLACE) {
        brake->replies = 0;
        brake->places++;
    }
    wake_first(brake);
    pthread_mutex_unlock(&brake->lock);
}

/* Returns the wait for a server that names none. */
static int64_t strike(struct brake *brake) {
    brake->pauses++;
    brake->places = MAX(brake->under_way / 2, 1);
    brake->replies = 0;
    if (++brake->strikes < BRAKE_STRIKES_MAX) {
        return (int64_t)FIRST_PAUSE_MS << (brake->strikes - 1);
    }
    brake->strikes = 0;
    brake->defeats++;
    return 0;
}

/* Requests that were under way together are refused together, which is one piece of news. */
bool brake_press(struct brake *brake, const struct brake_pass *pass, int64_t wait_ms) {
    pthread_mutex_lock(&brake->lock);
    int64_t own_ms = pass->pauses == brake->pauses ? strike(brake) : 0;
    int64_t open_at_ms = clock_now_ms() + (wait_ms > 0 ? wait_ms : own_ms);
    bool goes_on = pass->defeats == brake->defeats;

    brake->open_at_ms = MAX(brake->open_at_ms, open_at_ms);
    brake->under_way--;
    wake_first(brake);
    pthread_mutex_unlock(&brake->lock);
    return goes_on;
}

int64_t brake_pause_ms(struct brake *brake) {
    pthread_mutex_lock(&brake->lock);
    int64_t left_ms = brake->open_at_ms - clock_now_ms();
    pthread_mutex_unlock(&brake->lock);
    return MAX(left_ms, 0);
}
