/*
 * pack.h - turns a file, a link or a whole folder into items.
 *
 * The tree may be hostile and may change meanwhile: no link is followed, and nothing but a regular
 * file is opened. What cannot travel becomes a PARCEL_OMITTED, with ENODEV for a socket, a FIFO or
 * a device. Hard links become separate files.
 */
#pragma once

#include <sys/stat.h>

#include "parcel/parcel.h"

struct packer {
    struct parcel_sink sink;
    /* May be NULL. A folder that is not wanted takes all that it holds along. */
    bool (*wants)(const void *context, const char *path);
    const void *context;
};

/* Packs `name` in the folder `dir_fd`, under the path `as`. */
int pack(const struct packer *packer, int dir_fd, const char *name, const char *as, struct err *e);

/* What pack() would read. It stops counting once either figure is past `most`. */
struct bulk {
    uint64_t count, bytes;
};

struct bulk pack_measure(const struct packer *packer, int dir_fd, const char *name, const char *as,
                         struct bulk most);

int64_t pack_modified_ns(const struct stat *st);
