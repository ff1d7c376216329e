/*
 * brake.h - one answer to a rate limit, for all the conversations that share it.
 *
 * When the server says "too many requests", nobody sends until the wait has passed, and then only
 * half as many requests are under way as were. Replies widen that again. Those who wait go in the
 * order in which they came. Any thread may call anything.
 */
#pragma once

#include <pthread.h>

#include "base/cancel.h"

/* A request that is told to wait longer fails instead. */
#define BRAKE_PAUSE_MAX_MS 600000

/* So many refusals in a row, each after a pause and with no reply between, and all who wait give
 * up. Where the server names no wait, the pauses come to just over a minute. */
#define BRAKE_STRIKES_MAX 9

#define BRAKE_REPLIES_PER_PLACE 4

struct brake {
    pthread_mutex_t lock;
    struct brake_waiter *first, *last;
    size_t under_way;
    size_t places;    /* for requests under way; 0 for any number */
    unsigned replies; /* since a place was last added */
    unsigned strikes;
    uint64_t pauses, defeats;
    int64_t open_at_ms;
};

#define BRAKE_INIT ((struct brake){PTHREAD_MUTEX_INITIALIZER})

/* What the brake knows of one request, through all its attempts. Starts zeroed. */
struct brake_pass {
    bool is_known;
    uint64_t pauses, defeats;
};

/* Waits until a request may be sent. Fails with the token, or with MODEL_THROTTLED. */
int brake_enter(struct brake *brake, struct brake_pass *pass, const struct cancel *cancel,
                struct err *e);

/* One of these follows each entry. A press is for a refusal, with the wait that it asks for or 0,
 * and returns whether to try again. */
void brake_leave(struct brake *brake, bool has_reply);
bool brake_press(struct brake *brake, const struct brake_pass *pass, int64_t wait_ms);

/* How long the pause still lasts; 0 if there is none. */
int64_t brake_pause_ms(struct brake *brake);
