/*
 * copy.h - a copy of the project in a sandbox: put it there, and take snapshots of it.
 *
 * Nothing that the sandbox says is trusted. Whatever it sends, a snapshot holds only valid paths,
 * keeps to the limits of one taken on the host, and stores nothing at a path that is excluded, or
 * that the host has and does not store.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "snapshot/vault/camera.h"

struct copy;

/* Fills the sandbox's empty /workspace with what `tree` stores and, from the host, with the ignored
 * paths and the repository. The vault, the exclusions and the sandbox must outlive the copy. */
int copy_put(struct vault *vault, const struct exclusions *exclusions, const struct oid *tree,
             const struct sandbox *sandbox, const struct cancel *cancel, struct copy **out,
             struct err *e);

/* For a sandbox that another client has filled. */
int copy_join(struct vault *vault, const struct exclusions *exclusions,
              const struct sandbox *sandbox, const struct cancel *cancel, struct copy **out,
              struct err *e);

void copy_drop(struct copy **copy);

/* As camera_take(), tracking the last snapshot. Only what has changed since then travels. */
int copy_take(struct copy *copy, const struct cancel *cancel, struct shot *out, struct err *e);

/* Makes the copy go from its last snapshot to this one. */
int copy_update(struct copy *copy, const struct oid *tree, const struct cancel *cancel,
                struct err *e);

/* Writes the commits that were made in the copy to a git bundle at `path`. Returns 1 if there were
 * any, or 0. */
int copy_bundle(struct copy *copy, const char *path, const struct cancel *cancel, struct err *e);
