/*
 * errand.h - a question for the user, which waits on a thread while the relay goes on.
 */
#pragma once

#include <pthread.h>

#include "base/endpoint.h"

/* Zeroed while there is none. It must not move, and is not to be touched until it is finished. */
struct wrap_errand {
    bool is_out;
    int done;   /* readable once wrap_errand_finish() would not wait */
    json_t *id; /* of the agent's request; this the thread leaves alone */

    struct endpoint *endpoint;
    json_t *params;
    char *target;
    struct cancel cancel;
    pthread_t thread;

    int answer; /* a failure's code; or for the network a gate_answer */
    json_t *reply;
};

/* The agent's own permission request. `params` have been through the sieve; the thread gets a copy,
 * since they share values with the agent's message. */
int wrap_errand_ask(struct wrap_errand *errand, struct endpoint *endpoint, json_t *id,
                    const json_t *params, struct err *e);

int wrap_errand_ask_network(struct wrap_errand *errand, struct endpoint *endpoint,
                            const char *session, const char *target, struct err *e);

/* It is then done soon, with the answer CANCEL_INTERRUPTED. */
void wrap_errand_withdraw(struct wrap_errand *errand);

/* Waits for it. `answer` and `reply` then hold until it is dropped. */
void wrap_errand_finish(struct wrap_errand *errand);

/* Withdraws and finishes it first, if need be. */
void wrap_errand_drop(struct wrap_errand *errand);
