/*
 * object.h - git's objects: their ids, and sets of those.
 */
#pragma once

#include <openssl/sha.h>

#include "snapshot/vault/vault.h"

/* As a pack numbers them. */
enum object_type {
    OBJECT_TREE = 2,
    OBJECT_BLOB = 3,
};

#define OBJECT_SIZE_MAX (512 * MIB)

/* From any thread, any number of times. All that hashes needs it to have succeeded. */
int sha1_load(struct err *e);

void sha1_start(SHA_CTX *sha);
void sha1_add(SHA_CTX *sha, struct span bytes);
struct oid sha1_finish(SHA_CTX *sha);
struct oid sha1_of(struct span bytes);

struct oid object_id(enum object_type type, struct span content);

static inline struct span oid_span(const struct oid *id) {
    return (struct span){(const char *)id->bytes, OID_SIZE};
}

/* Laid out as in a pack's index, but for the byte order of the number. */
struct oid_slot {
    uint32_t value; /* 0 in a free slot */
    struct oid id;
};

/* Starts zeroed. */
struct oid_map {
    struct oid_slot *slots;
    size_t count, capacity;
};

/* 0 if the id is not in it. */
uint32_t oid_map_get(const struct oid_map *map, const struct oid *id);
void oid_map_set(struct oid_map *map, const struct oid *id, uint32_t value);
void oid_map_drop(struct oid_map *map);
