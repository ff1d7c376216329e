/*
 * bare.h - a sandbox with no model, put together from the settings, for someone else's agent.
 */
#pragma once

#include "agent/status.h"
#include "session/checkpoints.h"
#include "session/logbook.h"

/* Starts zeroed, and must not move. */
struct bare {
    struct notifier notifier;
    struct project project;
    struct logbook logbook;
    struct checkpoints checkpoints;
    struct sandbox *sandbox; /* NULL until it has started */
    bool has_tried;
};

/* All that can be found wrong with nothing started. Any failure is a usage error. The settings must
 * outlive it, and it needs dropping either way. */
int bare_prepare(struct bare *bare, const struct settings *settings, struct notifier notifier,
                 struct observer observer, struct err *e);

/* Starts the sandbox and runs --setup. What a failure comes to is setup_status(), and after one it
 * may be called again. */
int bare_start(struct bare *bare, enum checkpoints_use use, const struct cancel *cancel,
               struct err *e);

/* Returns once the sandbox is gone. To keep a copy's work, call checkpoints_finish() first. */
void bare_drop(struct bare *bare);
