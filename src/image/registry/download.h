/*
 * download.h - a manifest or a blob as a source, which goes on where a broken connection left off.
 */
#pragma once

#include <stdatomic.h>

#include "image/registry/registry.h"

/* Set the first three, and zero the rest. Nothing is asked for until the first read. */
struct download {
    struct registry *registry;
    const char *path;
    atomic_uint_least64_t *progress; /* is kept at `offset`; may be NULL */

    uint64_t offset;   /* of the next byte to hand out */
    uint64_t repeated; /* bytes still to come that have been handed out before */
    bool is_open;
    unsigned failures; /* since the last new byte */
};

struct source download_source(struct download *download);
