/* OpenSSL's newer interface starts its providers and reads its config first, which takes longer
 * than a small snapshot does. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "snapshot/vault/object.h"

#include "base/library.h"
#include "core/mem.h"

#define CRYPTO_FUNCTIONS(X) X(SHA1_Init) X(SHA1_Update) X(SHA1_Final)

/* Written once, by load(). */
static struct { CRYPTO_FUNCTIONS(LIBRARY_MEMBER) } crypto;

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(crypto, name)
    static const struct library_symbol symbols[] = {CRYPTO_FUNCTIONS(SYMBOL)};

    library_load("libcrypto.so.3", "libssl3", symbols, COUNT(symbols), failure);
}

int sha1_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}

void sha1_start(SHA_CTX *sha) {
    crypto.SHA1_Init(sha);
}

void sha1_add(SHA_CTX *sha, struct span bytes) {
    crypto.SHA1_Update(sha, bytes.ptr, bytes.len);
}

struct oid sha1_finish(SHA_CTX *sha) {
    struct oid id;

    crypto.SHA1_Final(id.bytes, sha);
    return id;
}

struct oid sha1_of(struct span bytes) {
    SHA_CTX sha;

    sha1_start(&sha);
    sha1_add(&sha, bytes);
    return sha1_finish(&sha);
}

struct oid object_id(enum object_type type, struct span content) {
    char header[32];
    int len = snprintf(header, sizeof header, "%s %zu", type == OBJECT_TREE ? "tree" : "blob",
                       content.len);
    SHA_CTX sha;

    sha1_start(&sha);
    sha1_add(&sha, (struct span){header, (size_t)len + 1});
    sha1_add(&sha, content);
    return sha1_finish(&sha);
}

void oid_format(const struct oid *id, char out[OID_TEXT_SIZE]) {
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < OID_SIZE; i++) {
        out[2 * i] = digits[id->bytes[i] >> 4];
        out[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    out[OID_TEXT_SIZE - 1] = '\0';
}

bool oid_parse(struct span text, struct oid *out) {
    struct oid id;

    if (text.len != OID_TEXT_SIZE - 1) {
        return false;
    }
    for (size_t i = 0; i < OID_SIZE; i++) {
        uint64_t byte;
        if (!span_number(span_shift(&text, 2), 16, &byte)) {
            return false;
        }
        id.bytes[i] = (uint8_t)byte;
    }
    *out = id;
    return true;
}

static struct oid_slot *find_slot(const struct oid_map *map, const struct oid *id) {
    size_t at;

    memcpy(&at, id->bytes, sizeof at);
    for (;; at++) {
        struct oid_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->value == 0 || oid_equal(&slot->id, id)) {
            return slot;
        }
    }
}

uint32_t oid_map_get(const struct oid_map *map, const struct oid *id) {
    return map->slots ? find_slot(map, id)->value : 0;
}

static void grow(struct oid_map *map) {
    struct oid_map grown = {.count = map->count, .capacity = MAX(2 * map->capacity, 64)};

    grown.slots = xcalloc(grown.capacity, sizeof *grown.slots);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value != 0) {
            *find_slot(&grown, &map->slots[i].id) = map->slots[i];
        }
    }
    free(map->slots);
    *map = grown;
}

void oid_map_set(struct oid_map *map, const struct oid *id, uint32_t value) {
    if (3 * map->count >= 2 * map->capacity) {
        grow(map);
    }
    struct oid_slot *slot = find_slot(map, id);
    map->count += slot->value == 0;
    *slot = (struct oid_slot){value, *id};
}

void oid_map_drop(struct oid_map *map) {
    free(map->slots);
    *map = (struct oid_map){0};
}
