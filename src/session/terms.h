/*
 * terms.h - the options that are fixed for a workspace's life: write them down, and inherit them.
 *
 * They are those that shape its files: runtime, image, mounts, user, limits and setup. The network
 * lasts for one run of its keeper (gate/accord.h). Variables are each client's own.
 */
#pragma once

#include "base/notice.h"
#include "config/option.h"
#include "workspace/workspace.h"

/* Adds those that are set, as a record holds them. */
int terms_list(const struct settings *settings, struct strv *out, struct err *e);

/* Gives `settings` the workspace's terms, or fails with WORKSPACE_CONFLICT if it names others. What
 * allows more than `settings` did is told. They then borrow from `recorded`, which starts
 * zeroed; so they must be a copy that is never dropped. */
int terms_inherit(const struct workspace *workspace, struct settings *settings,
                  struct settings *recorded, const struct notifier *notifier, struct err *e);
