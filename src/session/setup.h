/*
 * setup.h - start a project's sandbox and run --setup in it, the one command that has every public
 * host in reach whatever the mode.
 */
#pragma once

#include "agent/status.h"
#include "session/checkpoints.h"

/* As project_start(). It hands over only a sandbox whose setup has succeeded, and whose network has
 * closed again. The observer is the sandbox's from the start. A copy is filled first. A workspace
 * is set up when it is made, and never again. */
int setup_start(struct project *project, struct checkpoints *checkpoints, struct observer observer,
                const struct notifier *notifier, const struct cancel *cancel, struct sandbox **out,
                struct err *e);

/* The same with no setup, and never making a workspace. With no checkpoints, a workspace's copy is
 * left as it is. */
int setup_reenter(const struct project *project, struct checkpoints *checkpoints,
                  const struct notifier *notifier, const struct cancel *cancel,
                  struct sandbox **out, struct err *e);

/* What a failure of those comes to. */
enum status setup_status(int code);

/* Runs the command with the network as it stands. Its output goes to the notifier, and the end of
 * it into the message of a failure. */
int setup_run(const struct sandbox *sandbox, const char *command, const struct cancel *cancel,
              struct err *e);
