/*
 * project.h - from the settings to the sandbox that they describe.
 */
#pragma once

#include "config/option.h"
#include "sandbox/sandbox.h"
#include "session/network.h"
#include "snapshot/vault/camera.h"

struct project {
    char *path;          /* real and absolute */
    const char *mount;   /* "rw", "ro", "copy" or "none" */
    bool is_copied;      /* /workspace starts empty, for snapshot/copy/copy.h to fill */
    bool applies_itself; /* "rw" that cannot be mounted: the copy is applied after each turn */
    struct exclusions exclusions;
    struct spec spec;   /* borrows from here and from the settings */
    struct strv chosen; /* the targets of the mounts that the user asked for */
    char *git_config;
    struct strv env; /* these go with each command, and so never to the keeper or an engine */
    struct network network;
    const char *setup; /* for setup.h; project_start() does not run it */
};

void project_drop(struct project *project);

/* Any failure is a usage error. `project` starts zeroed. */
int project_resolve(const struct settings *settings, const struct notifier *notifier,
                    struct project *project, struct err *e);

/* As sandbox_start(), with git's files protected as they stand just now, and with the environment
 * and the certificates that its commands need. */
int project_start(const struct project *project, const struct notifier *notifier,
                  const struct cancel *cancel, struct sandbox **out, struct err *e);
