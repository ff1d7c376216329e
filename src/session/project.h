/*
 * project.h - from the settings to the sandbox that they describe.
 */
#pragma once

#include "config/option.h"
#include "sandbox/sandbox.h"
#include "session/network.h"
#include "snapshot/vault/camera.h"
#include "workspace/workspace.h"

struct project {
    char *path;        /* real and absolute */
    char *inside;      /* where its latest sandbox has it; PATH_MAX bytes, which each start fills */
    const char *mount; /* "rw", "ro", "copy" or "none" */
    bool is_far;       /* its engine cannot mount this machine's files */
    bool is_copied;    /* /workspace starts empty, for snapshot/copy/copy.h to fill */
    bool applies_itself; /* "rw" that cannot be mounted: the copy is applied after each turn */
    struct exclusions exclusions;
    struct spec spec;    /* borrows from here and from the settings */
    struct strv chosen;  /* the targets of the mounts that the user asked for */
    struct strv configs; /* the real paths of the config files that need no trust */
    char *git_config;
    struct buf pod_patch;
    struct strv env; /* these go with each command, and so never to the keeper or an engine */
    struct network network;
    const char *setup; /* for setup.h; project_start() does not run it */

    const struct settings *asked;
    struct settings settings;   /* a view of those, with the terms of a workspace that exists */
    struct settings recorded;   /* what that view borrows those terms from */
    struct workspace workspace; /* zeroed if there is none */
};

void project_drop(struct project *project);

/* Any failure is a usage error. `project` starts zeroed, and borrows the settings. */
int project_resolve(const struct settings *settings, const struct notifier *notifier,
                    struct project *project, struct err *e);

/* Resolves it again, since its workspace's record has changed. Its path stays where it is. */
int project_refresh(struct project *project, const struct notifier *notifier, struct err *e);

/* The network that its sandbox has, which another client may have set up. */
static inline const struct gate_spec *project_network(const struct project *project,
                                                      const struct sandbox *sandbox) {
    return sandbox->is_joined ? &sandbox->network : &project->spec.gate;
}

/* As sandbox_start(), with git's files protected as they stand just now, and with the environment
 * and the certificates that its commands need. Within a tenancy, it joins the workspace if it runs.
 */
int project_start(const struct project *project, const struct notifier *notifier,
                  const struct cancel *cancel, struct sandbox **out, struct err *e);

/* Adds the variables that --env asks for. Any failure is a usage error. */
int project_resolve_env(const struct settings *settings, const struct notifier *notifier,
                        struct strv *env, struct err *e);

/* As project_start(), for a sandbox that runs, whatever its project. Fails as running_join(). */
int project_attach(const char *id, const struct notifier *notifier, const struct cancel *cancel,
                   struct sandbox **out, struct err *e);
