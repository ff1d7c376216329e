#include "serve/turnstile.h"

/* The link that leads to the ticket, or with NULL the last one. */
static struct ticket **find(struct turnstile *turnstile, const struct ticket *ticket) {
    struct ticket **link = &turnstile->first;

    while (*link != ticket) {
        link = &(*link)->next;
    }
    return link;
}

void turnstile_join(struct turnstile *turnstile, struct ticket *ticket, bool is_shared) {
    *ticket = (struct ticket){.is_shared = is_shared};
    pthread_mutex_lock(&turnstile->lock);
    *find(turnstile, NULL) = ticket;
    pthread_mutex_unlock(&turnstile->lock);
}

static bool may_enter(const struct turnstile *turnstile, const struct ticket *ticket) {
    if (!ticket->is_shared) {
        return turnstile->first == ticket && turnstile->inside == 0;
    }
    const struct ticket *ahead = turnstile->first;
    while (ahead != ticket && ahead->is_shared) {
        ahead = ahead->next;
    }
    return ahead == ticket && turnstile->inside < TURNSTILE_SHARERS_MAX;
}

static int await_turn(struct turnstile *turnstile, struct ticket *ticket,
                      const struct cancel *cancel, struct err *e) {
    int r;

    while ((r = cancel_check(cancel, e)) == 0 && !may_enter(turnstile, ticket)) {
        pthread_cond_wait(&turnstile->changed, &turnstile->lock);
    }
    ticket->is_inside = r == 0;
    turnstile->inside += ticket->is_inside;
    return r;
}

static void step_out(struct turnstile *turnstile, struct ticket *ticket) {
    turnstile->inside -= ticket->is_inside;
    ticket->is_inside = false;
    pthread_cond_broadcast(&turnstile->changed);
}

int turnstile_enter(struct turnstile *turnstile, struct ticket *ticket, const struct cancel *cancel,
                    struct err *e) {
    pthread_mutex_lock(&turnstile->lock);
    int r = await_turn(turnstile, ticket, cancel, e);
    pthread_mutex_unlock(&turnstile->lock);
    return r;
}

void turnstile_be_alone(struct turnstile *turnstile, struct ticket *ticket) {
    pthread_mutex_lock(&turnstile->lock);
    if (ticket->is_shared) {
        ticket->is_shared = false;
        step_out(turnstile, ticket);
        await_turn(turnstile, ticket, NULL, &(struct err){0});
    }
    pthread_mutex_unlock(&turnstile->lock);
}

void turnstile_leave(struct turnstile *turnstile, struct ticket *ticket) {
    pthread_mutex_lock(&turnstile->lock);
    *find(turnstile, ticket) = ticket->next;
    step_out(turnstile, ticket);
    pthread_mutex_unlock(&turnstile->lock);
}

void turnstile_stir(struct turnstile *turnstile) {
    pthread_mutex_lock(&turnstile->lock);
    pthread_cond_broadcast(&turnstile->changed);
    pthread_mutex_unlock(&turnstile->lock);
}
