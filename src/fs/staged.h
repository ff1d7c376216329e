/*
 * staged.h - the paths in git's index, to which git applies no ignore rule.
 *
 * A sandbox may have written the index. Nothing here does I/O. See gitformat-index(5).
 */
#pragma once

#include "core/buf.h"

/* Of the file, and of its paths spelled out: about a million of them. */
#define STAGED_BYTES_MAX (128 * MIB)

/* A zeroed struct has no paths. */
struct staged {
    struct buf paths;
    uint32_t *starts;
    size_t count;
};

/* Reads versions 2 to 4, with ids of SHA-1 or SHA-256. Anything else has no paths. */
void staged_parse(struct span index, struct staged *out);

/* A folder counts if a path lies in it. */
bool staged_has(const struct staged *staged, struct span path, bool is_folder);

void staged_drop(struct staged *staged);
