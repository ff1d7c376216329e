/*
 * tenancy.h - a client's way into its project's workspace: make it, start it or join it.
 *
 * From tenancy_begin() until the drop the client holds the workspace's door, so nobody else gets in
 * while it prepares the sandbox. For a project with no workspace, all this does nothing.
 */
#pragma once

#include "session/project.h"

struct tenancy {
    int door;
    char *folder;
};

#define TENANCY_INIT ((struct tenancy){.door = -1})

/* Of a workspace that was not completed, nothing is left. Stop its sandbox first. */
void tenancy_drop(struct tenancy *tenancy);

/* Afterwards the project is up to date with the workspace's record, and project_start() gives that
 * workspace's sandbox. */
int tenancy_begin(struct tenancy *tenancy, struct project *project, const struct notifier *notifier,
                  const struct cancel *cancel, struct err *e);

/* The same for a client that knows the workspace, and wants no other. */
int tenancy_resume(struct tenancy *tenancy, const struct project *project,
                   const struct notifier *notifier, const struct cancel *cancel, struct err *e);

/* For project_start(). Leaves *out alone if the workspace is not running. */
int tenancy_join(const struct project *project, const struct notifier *notifier,
                 const struct cancel *cancel, struct sandbox **out, struct err *e);

/* The sandbox is ready: records the workspace if it is new, and lets others join. */
int tenancy_complete(struct project *project, const struct sandbox *sandbox, struct err *e);

/* The second half of that, which is all after tenancy_resume(). */
void tenancy_admit(const struct project *project, const struct sandbox *sandbox);
