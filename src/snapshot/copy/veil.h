/*
 * veil.h - which paths of a project stay out of its copy, and which never come back from it.
 *
 * Paths are relative to the project, and what holds for a folder holds for all that is in it.
 */
#pragma once

#include "snapshot/vault/camera.h"

struct veil {
    const struct exclusions *exclusions;
    struct glob_set **globs; /* one for each of its patterns */
    struct strv one_way;     /* sorted: what the host has and does not store */
};

/* `veil` starts zeroed. */
int veil_init(struct veil *veil, const struct exclusions *exclusions, struct err *e);
void veil_drop(struct veil *veil);

static inline bool veil_has_globs(const struct veil *veil) {
    return veil->exclusions->globs.count > 0;
}

/* For a walk, which has asked about the folders on the way. Within a repository's own folder only
 * the patterns with ".git" in them count, so that one such as "logs" does not break it. */
bool veil_matches_glob(const struct veil *veil, const char *path);
bool veil_matches(const struct veil *veil, const char *path);

/* By --hide. */
bool veil_hides(const struct veil *veil, const char *path);

/* Hidden, otherwise excluded, or one way. */
bool veil_holds_back(const struct veil *veil, const char *path);

/* The path is no longer one way. */
void veil_lift(struct veil *veil, const char *path);
