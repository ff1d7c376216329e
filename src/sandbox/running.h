/*
 * running.h - the user's sandboxes that run just now, found by their keepers' sockets.
 */
#pragma once

#include "sandbox/gate.h"

struct running_sandbox {
    char *id, *socket_path;
    char *folder; /* the project's real path */
    uint32_t mode;
    struct strv ports; /* as in a gate_status */
    int64_t age_s;
};

struct running {
    struct running_sandbox *items; /* the oldest first */
    size_t count;
};

void running_drop(struct running *running);

/* One that is still starting does not answer, and is left out. `out` starts zeroed. */
int running_find(struct running *out, struct err *e);
