/*
 * stamps.h - which content a path had when its stat data was so and so, for all processes.
 *
 * It is a file of records, each with a checksum, to which newer ones are appended. Losing any of
 * them costs only time, so nothing here fails and nothing is locked.
 */
#pragma once

#include "fs/scan.h"
#include "snapshot/vault/vault.h"

struct stamp_record {
    uint64_t path_hash;
    struct scan_stamp stamp;
    struct oid id;
    uint32_t check;
};

struct stamps {
    int dir_fd;                         /* borrowed */
    const struct stamp_record *records; /* mapped */
    size_t count;
    uint32_t *slots; /* by the path's hash: the number of its newest record, from 1 */
    size_t slot_count;
    struct buf fresh;
};

/* `folder_hash` is 0 at the top. */
uint64_t stamps_hash_path(uint64_t folder_hash, const char *name);

void stamps_load(int dir_fd, struct stamps *out);
void stamps_drop(struct stamps *stamps);

/* NULL if it is not known. Any number of threads may ask at once. */
const struct oid *stamps_find(const struct stamps *stamps, uint64_t path_hash,
                              const struct scan_stamp *stamp);

/* Whether the file should be written anew, since many of its records are not among those in use. */
bool stamps_are_stale(const struct stamps *stamps, size_t in_use);

void stamps_add(struct stamps *stamps, uint64_t path_hash, const struct scan_stamp *stamp,
                const struct oid *id);

/* Writes what was added: in the place of the old records, or after them. */
void stamps_save(const struct stamps *stamps, bool replace);
