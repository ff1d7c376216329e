/*
 * gzip.h - hold a gzip stream to its checksum, which libarchive passes over.
 *
 * For a tar that has no digest to be held to. Of a stream of several members nothing is checked.
 */
#pragma once

#include "core/err.h"
#include "core/span.h"

/* Starts zeroed. */
struct gzip_check {
    unsigned char trailer[8]; /* the CRC and the size */
    uint32_t crc, size;
};

void gzip_add_packed(struct gzip_check *check, struct span bytes);

/* Needs zlib_load() to have succeeded. */
void gzip_add_plain(struct gzip_check *check, struct span bytes);

int gzip_judge(const struct gzip_check *check, struct err *e);
