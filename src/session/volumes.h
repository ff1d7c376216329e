/*
 * volumes.h - the mounts besides the project: those that the user asked for, and those that keep
 * hutch's own files out of sight. Any failure is a usage error.
 */
#pragma once

#include "core/err.h"
#include "runtime/mounts.h"

/* HOST:INSIDE[:ro] */
int volumes_add_shared(struct mounts *mounts, const char *volume, struct err *e);

/* A path inside, or one relative to the workspace. */
int volumes_add_private(struct mounts *mounts, const char *folder, struct err *e);

/* Adds the paths, relative to the project, that a mount covers or that are hutch's own. */
int volumes_exclude(const struct mounts *mounts, const char *project, struct strv *paths,
                    struct err *e);

/* Covers hutch's config, data and sockets wherever a mount would show them. Add no host folder
 * later. */
int volumes_hide_own(struct mounts *mounts, struct err *e);
