/*
 * turnstile.h - lets threads in, in the order of their tickets: those that can share go together,
 * and each of the others alone. So a call sees all that the calls before it have done.
 */
#pragma once

#include <pthread.h>

#include "base/cancel.h"

#define TURNSTILE_SHARERS_MAX 8

struct ticket {
    struct ticket *next;
    bool is_shared, is_inside;
};

struct turnstile {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ticket *first;
    unsigned inside;
};

#define TURNSTILE_INIT ((struct turnstile){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* Takes the last place, without waiting. The ticket must not move until it has left. */
void turnstile_join(struct turnstile *turnstile, struct ticket *ticket, bool is_shared);

/* Waits to be let in. It sees that the token has fired only once turnstile_stir() is called. */
int turnstile_enter(struct turnstile *turnstile, struct ticket *ticket, const struct cancel *cancel,
                    struct err *e);

/* From inside: keeps the ticket's place, and waits to be alone. Others may be alone first. */
void turnstile_be_alone(struct turnstile *turnstile, struct ticket *ticket);

/* For every ticket that has joined, whether or not it got in. */
void turnstile_leave(struct turnstile *turnstile, struct ticket *ticket);

void turnstile_stir(struct turnstile *turnstile);
