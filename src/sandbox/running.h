/*
 * running.h - the user's sandboxes that run just now, found by their keepers' sockets.
 */
#pragma once

#include "sandbox/sandbox.h"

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

/* Takes a share in one, with its network as it is. SANDBOX_LOST if none of that id runs. */
int running_join(const char *id, const struct notifier *notifier, const struct cancel *cancel,
                 struct sandbox **out, struct err *e);
