/*
 * root_private.h - what the files that plan a root share.
 */
#pragma once

#include <sys/mount.h>

#include "runtime/native/mount_attr.h"
#include "runtime/native/root.h"

/* The stage is a tmpfs that the root is put together in. It covers a folder that nothing is taken
 * from, in the new mount namespace alone. */
#define STAGE "/sys"
#define ROOT STAGE "/root"
#define STORAGE STAGE "/storage" /* a folder, or a link to the one on disk */
#define WRITTEN STORAGE "/root"

#define SPECIAL (MS_NOSUID | MS_NODEV | MS_NOEXEC)

/* root.c */

/* `path` is the stage's, or the storage's own. */
void root_add_own_folder(struct plan *plan, const char *path);

/* If the host has `source`, binds it on `path`, in place of whatever is there or on the way. */
void root_add_bind(struct plan *plan, const char *source, const char *root, const char *path,
                   unsigned attributes);

/* Adds to WRITTEN, unless an earlier sandbox has left something else there. */
void root_add_default(struct plan *plan, const char *path, struct step step);

/* The caller frees them. */
char *root_overlay_options(const struct root *root, const char *lower, const char *upper,
                           const char *work);

/* root_host.c and root_image.c. Each mounts ROOT, given WRITTEN. */
void root_add_host(struct plan *plan, const struct root *root);
void root_add_image(struct plan *plan, const struct root *root);

bool root_host_shows(const char *path);

/* root_mounts.c. Adds either the mounts in GUEST_FOLDER, which only hutch asks for, or the rest. */
void root_add_mounts(struct plan *plan, const struct mounts *mounts, bool in_guest_folder);
