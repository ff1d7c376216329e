/*
 * identity.h - who commands and file operations are: the host's user, so that what they create in
 * the project belongs to that user. They have no capabilities, unless that user is root.
 *
 * `sudo` does not make them root either. They keep their ids, gain the right to write any file, and
 * are told that they are root. That is enough for apt and dpkg, it works where the namespace has no
 * root to become, and nothing that they make can be root's.
 */
#pragma once

#include <sys/types.h>

#include "core/err.h"

struct identity {
    uid_t uid;
    gid_t gid;
    const char *name, *home; /* these live as long as the process */
    bool plays_root;         /* as under sudo */
    const gid_t *groups;     /* besides `gid`; these too live as long as the process */
    size_t group_count;
};

/* Whether this process was started with no root and no capabilities, as in a restricted pod. */
bool identity_is_fixed(void);

/* Becomes the user, for good. */
int identity_assume(const struct identity *user, struct err *e);

/* Gives the calling thread alone the user's ids, and keeps its capabilities. */
bool identity_lend_to_thread(const struct identity *user);
