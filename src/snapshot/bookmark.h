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

/* Removes those that were last written before `before_ms`, and adds the names of the others. */
void bookmark_sweep(const struct vault *vault, int64_t before_ms, struct strv *names);
