/*
 * bundle.h - the commits that were made in a copy, as a git bundle.
 *
 * git makes it inside, and the host only stores the bytes.
 */
#pragma once

#include "sandbox/sandbox.h"

#define BUNDLE_BYTES_MAX (1024 * MIB)

/* As copy_bundle(). A file at `path` is replaced whole or not at all. */
int bundle_fetch(const struct sandbox *sandbox, const char *path, const struct cancel *cancel,
                 struct err *e);
