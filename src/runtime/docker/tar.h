/*
 * tar.h - write a tar for an engine. Every member is root's. No I/O.
 */
#pragma once

#include <sys/types.h>

#include "core/buf.h"

struct tar_member {
    const char *name;
    mode_t mode;      /* of a folder, a regular file or a link */
    uint64_t size;    /* under 8 GiB */
    int64_t mtime;    /* in seconds */
    const char *link; /* a link's target */
};

/* The content comes next, and then the padding for its size. */
void tar_add_header(struct buf *out, const struct tar_member *member);
void tar_add_padding(struct buf *out, uint64_t size);

void tar_add_end(struct buf *out);
