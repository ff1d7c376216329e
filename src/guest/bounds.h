/*
 * bounds.h - keep the setting up of a sandbox out of the host's folders.
 *
 * It is done as root, in files that an image or an earlier sandbox has shaped, so a path is judged
 * by where it leads as well as by its spelling.
 */
#pragma once

#include "wire/message.h"

/* Adds the real places of the host's folders to their list. To be called first. */
void bounds_survey(struct guest_setup *setup);

/* A mount that has landed elsewhere may leave bare what it was to cover. */
int bounds_check_mounts(const struct guest_setup *setup, struct err *e);

/* For a call that follows a link at `path`. */
bool bounds_may_change(const struct guest_setup *setup, const char *path);

/* For one that does not. */
bool bounds_may_replace(const struct guest_setup *setup, const char *path);
