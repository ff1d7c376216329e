/*
 * pack_format.h - the layout that pack.c reads and pack_writer.c writes. See gitformat-pack(5).
 *
 * An object is its type and size, then a zlib stream of stored blocks.
 */
#pragma once

#include "snapshot/vault/pack.h"

#define PACK_HEADER_SIZE 12
#define FANOUT_SIZE (256 * sizeof(uint32_t))
#define INDEX_TRAILER_SIZE (2 * (size_t)OID_SIZE) /* the pack's checksum, then its own */

#define ZLIB_HEADER "\x78\x01"
#define ZLIB_HEADER_SIZE 2
#define BLOCK_HEADER_SIZE 5
#define BLOCK_MAX ((size_t)65535)

static_assert(sizeof(struct oid_slot) == 4 + OID_SIZE, "a slot is an entry of an index");

/* -EBADMSG if the file ends first. */
int pack_read_exactly(int fd, void *bytes, size_t len, uint64_t offset);
