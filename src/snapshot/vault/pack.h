/*
 * pack.h - git's pack files, with no deltas and no compression, so that writing one is a copy.
 *
 * A pack has a random name, and counts from the moment that its index appears. The index is of
 * git's version 1, which asks for no third checksum. These return a negative errno and no words:
 * -EBADMSG is damage.
 */
#pragma once

#include "snapshot/vault/object.h"

/* With the largest object on top, every offset still fits the index. */
#define PACK_FULL_SIZE (512 * MIB)

#define PACK_NAME_SIZE (sizeof "pack-" - 1 + OID_TEXT_SIZE)
#define PACK_FILE_NAME_SIZE (PACK_NAME_SIZE + sizeof ".pack")

/* Returns `out`. */
const char *pack_file_name(const char *name, const char *suffix, char out[PACK_FILE_NAME_SIZE]);

struct pack {
    char name[PACK_NAME_SIZE];
    int fd;
    uint64_t size;
    uint32_t count;
    const uint8_t *index; /* mapped */
    size_t index_size;
};

/* Checks only that the two files are whole and belong together. */
int pack_open(int dir_fd, const char *name, struct pack *out);
void pack_drop(struct pack *pack);

/* The object's offset, or 0. */
uint32_t pack_find(const struct pack *pack, const struct oid *id);

/* The id and the offset of one of its `count` objects. */
struct oid_slot pack_slot(const struct pack *pack, size_t position);

/* Adds an object's content to `out`, only if it has the id that it should. */
int pack_read(int fd, struct oid_slot slot, enum object_type *type, struct buf *out);

/* Writes one pack after another. A call that fails changes nothing, and may be tried again. */
struct pack_writer {
    int dir_fd;      /* borrowed */
    bool is_durable; /* each pack is on the disk before it counts */
    int fd;
    char name[PACK_NAME_SIZE];
    uint64_t written;
    struct buf unwritten;
    struct oid_map offsets;
};

#define PACK_WRITER_INIT(dir) \
    ((struct pack_writer){.dir_fd = (dir), .fd = -1, .unwritten = BUF_INIT(SIZE_MAX)})

/* Removes what has not been sealed. */
void pack_writer_drop(struct pack_writer *writer);

/* Seals the pack first if it is full. */
int pack_writer_add(struct pack_writer *writer, enum object_type type, const struct oid *id,
                    struct span content);

/* As pack_read(). -ENOENT unless the object is in the pack that is being written. */
int pack_writer_read(struct pack_writer *writer, const struct oid *id, enum object_type *type,
                     struct buf *out);

/* Makes the pack count, if it holds anything. */
int pack_writer_seal(struct pack_writer *writer);
