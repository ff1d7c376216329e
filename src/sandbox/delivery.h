/*
 * delivery.h - operations whose input or output is a parcel: what transfer.h and the project's copy
 * are built on. Items are sent as they are made, and none waits for an answer.
 */
#pragma once

#include "parcel/parcel.h"
#include "sandbox/request.h"

struct delivery {
    /* Gives the sink all that goes in. NULL if nothing does. */
    int (*produce)(void *context, struct parcel_sink sink, struct err *e);
    void *context;
    struct parcel_sink output; /* hears what comes out, which it must not trust; may be zeroed */
};

/* As request_run(). */
int delivery_run(struct request *request, enum operation operation, struct delivery delivery,
                 const struct cancel *cancel, struct err *e);

/* Has the guest unpack what is produced, as parcel/unpack.h says. */
int delivery_put(const struct sandbox *sandbox, struct put_request put, struct delivery delivery,
                 const struct cancel *cancel, struct err *e);
