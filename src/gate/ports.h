/*
 * ports.h - published ports: each connection to the host's loopback becomes a line to the guest.
 */
#pragma once

#include <uv.h>

#include "gate/spec.h"
#include "wire/trunk.h"

struct published {
    uv_poll_t poll; /* its data is the trunk, once started */
    int fd;
    struct port_spec spec; /* with the host's port as it was bound */
};

/* Starts zeroed. */
struct ports {
    struct published items[GATE_PORTS_MAX];
    size_t count;
    uv_loop_t *loop; /* these two once started */
    struct trunk *trunk;
};

/* Binds them. Connections wait until ports_start(). */
int ports_listen(struct ports *ports, const struct gate_spec *spec, struct err *e);
void ports_start(struct ports *ports, uv_loop_t *loop, struct trunk *trunk);

/* One more, once started. One that is published as asked already stays as it is. */
int ports_add(struct ports *ports, struct port_spec spec, struct err *e);

/* After ports_start(), the loop must turn between these two. */
void ports_stop(struct ports *ports);
void ports_drop(struct ports *ports);
