/*
 * hub.h - the keeper's event loop: many clients' operations over the guest's one stream.
 *
 * Each connection to the keeper's socket is one operation, and gets a channel of its own. Closing
 * it cancels the operation. One that starts with a greeting is a new lease instead. The upper half
 * of the channels is the gate's. The guest is not trusted: one frame out of line ends the sandbox.
 */
#pragma once

#include "gate/gate.h"
#include "keeper/leases.h"
#include "runtime/runtime.h"

struct hub_config {
    struct instance *instance;
    struct leases *leases;
    struct lookout *lookout;
    struct gate *gate;
    struct strv *added_rules; /* gains those that clients give the gate */
    int listener;
    int signals;
    bool is_kept;
    struct guest_setup setup; /* to greet the guest with */
    struct started started;   /* to tell the client, once the guest has answered */
};

/* Returns 0 when the last client has left, or else why the sandbox cannot go on. */
int hub_run(struct hub_config *config, struct err *e);
