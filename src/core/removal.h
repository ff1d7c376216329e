/*
 * removal.h - remove a tree that someone else has shaped: an image's layer, or a sandbox's files.
 */
#pragma once

#include "core/err.h"

/* Removes `name` in `dir_fd`, whatever it is, with all that it holds. Follows no link in it, and is
 * stopped neither by folders of mode 000 nor by any depth. Nothing may be writing there or be
 * mounted there. What is gone already is no failure. Adds to `freed_bytes`, unless that is NULL. */
int remove_tree(int dir_fd, const char *name, uint64_t *freed_bytes, struct err *e);
