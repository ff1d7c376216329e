/*
 * bookmark.h - for each workspace that holds a copy, the snapshot of the project that the copy was
 * last brought up to. What differs from it on the host is yet to go in.
 */
#pragma once

#include "snapshot/vault/vault.h"

/* False if there is none, or if it cannot be read. */
bool bookmark_read(const struct vault *vault, const char *name, struct oid *out);

/* The snapshot must have been flushed. */
int bookmark_write(const struct vault *vault, const char *name, const struct oid *tree,
                   struct err *e);

/* Removes those whose workspace is gone, and adds the names of the others: without its bookmark,
 * a copy's own work would pass for out of date. Nobody else may have the vault open. */
void bookmark_sweep(const struct vault *vault, struct strv *names);
