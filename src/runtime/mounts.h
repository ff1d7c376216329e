/*
 * mounts.h - what a sandbox sees of the host, as a list that every runtime applies alike.
 */
#pragma once

#include "core/err.h"
#include "wire/codec.h"

enum mount_kind {
    MOUNT_SHARED,    /* the host's file or folder */
    MOUNT_PROTECTED, /* the same, read-only */
    MOUNT_PRIVATE,   /* an empty folder that ends with the sandbox */
    MOUNT_MASK,      /* an empty, read-only folder */
};

struct mount {
    uint32_t kind;
    char *source; /* a real path on the host; "" for the empty kinds */
    char *target;
};

/* Starts zeroed. It is kept in an order in which every mount follows those that it lies in. */
struct mounts {
    struct mount *items;
    size_t count;
};

void mounts_drop(struct mounts *mounts);

/* Replaces any mount with the same target. A target within a folder of the host's must exist
 * already, with no link on the way: a runtime would make it, in the user's tree. */
void mounts_add(struct mounts *mounts, enum mount_kind kind, const char *source,
                const char *target);

/* The mount that a path inside lies in, or NULL. Valid until the next is added. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);

/* Where a path inside is on the host, or NULL if it is nowhere there; the caller frees it. */
char *mounts_host_path(const struct mounts *mounts, const char *path);

/* Makes a mount point of each writable folder of the host's on the way to `path`. Otherwise a
 * mount at `path` could be moved aside with its parent, and something else be put in its place. */
void mounts_pin_parents(struct mounts *mounts, const char *path);

/* Fails if a source is no longer a real path. A sandbox that this one replaces may have put a link
 * in its place. */
int mounts_verify(const struct mounts *mounts, struct err *e);

bool mounts_have(const struct mounts *mounts, enum mount_kind kind);

/* The folders that are the sandbox's own, among them the workspace if nothing is mounted there;
 * and those that are the host's. The caller drops the lists. */
struct strv mounts_own_targets(const struct mounts *mounts);
struct strv mounts_host_targets(const struct mounts *mounts);
struct strv mounts_all_targets(const struct mounts *mounts);

bool mounts_code(struct codec *c, struct mounts *m);
