/*
 * path.h - paths on the host that a sandbox may have tampered with. Nothing here follows a link.
 *
 * Paths are absolute, and results are the caller's to free.
 */
#pragma once

#include "core/file.h"
#include "core/strv.h"
#include "runtime/mounts.h"

char *git_path_parent(const char *path);

/* `path` as seen from `folder`, with "." and ".." taken out by their spelling alone. */
char *git_path_join(const char *folder, const char *path);

/* A path as a config file gives it: from `folder`, or from the home after "~/". */
char *git_path_expand(const char *folder, const char *path);

/* Both return a descriptor or a negative errno. The folder's is O_PATH. */
int git_path_open(const char *path, int flags);
int git_path_open_folder(const char *path);

/* fchmod() refuses an O_PATH descriptor, the only kind that a locked folder gives. */
bool git_path_set_mode(int fd, mode_t mode);

/* Adds a regular file to `into`. */
bool git_path_read(const char *path, struct buf *into);

/* The path in a file such as .git or commondir, after `prefix`; NULL if there is none. */
char *git_pointer_parse(struct span text, const char *prefix);
char *git_pointer_read(const char *path, const char *prefix);

/* Adds each path inside a sandbox at which `path` can be written. */
void git_path_find_writable(const struct mounts *mounts, const char *path, struct strv *inside);

/* Adds the user's global config files, in the order that git reads them. They may be links. */
void git_path_global_configs(struct strv *out);
