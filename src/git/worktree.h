/*
 * worktree.h - a project whose repository lies outside it.
 *
 * Its .git file could name any folder of the user's, and whoever wrote the project wrote that file.
 * So the folder is believed only if it names the project in return.
 */
#pragma once

#include "base/notice.h"
#include "runtime/mounts.h"

/* If the project is a linked worktree, its git folder on the host, for the caller to free. */
char *git_worktree_folder(const char *project);

/* If the project is a linked worktree, adds a mount of this kind where git will look for the
 * repository, or says why not. Returns the project's git folder on the host, for the caller to
 * free. */
char *git_worktree_mount(const char *project, enum mount_kind kind, struct mounts *mounts,
                         const struct notifier *notifier);
