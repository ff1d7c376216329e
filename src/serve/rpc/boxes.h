/*
 * boxes.h - the sandboxes that one client of `hutch rpc` holds, and the methods that make, join and
 * leave them. Any thread may use these.
 */
#pragma once

#include "config/flags.h"
#include "serve/rpc/method.h"

struct boxes {
    const struct flags *flags; /* of this process */
    pthread_mutex_t lock;
    pthread_cond_t vacated;
    struct box *first;
    struct box_user *users;
};

#define BOXES_INIT(its_flags) \
    ((struct boxes){(its_flags), PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

/* Leaves them all, once no call runs. Returns false if a copy's work could not be saved. */
bool boxes_leave_all(struct boxes *boxes, struct err *e);

/* Runs the method once the call has a view of the sandbox that it names, and its turn. If that is
 * left meanwhile, the call is cancelled, and fails with SANDBOX_LOST. */
int boxes_visit(struct rpc_call *call, const struct rpc_method *method, json_t *result,
                struct err *e);
