/*
 * digest.h - content digests as images write them: "sha256:" or "sha512:", and lowercase hex.
 */
#pragma once

#include "core/err.h"
#include "core/span.h"

#define DIGEST_SIZE (sizeof "sha512:" + 128)
#define DIGEST_DEFAULT "sha256:"

/* A valid one is safe in a path and in a URL. */
bool digest_is_valid(struct span text);

static inline const char *digest_hex(const char *digest) {
    return digest + strlen(DIGEST_DEFAULT);
}

/* Starts zeroed. */
struct hasher {
    struct evp_md_ctx_st *context;
    const char *algorithm;
};

/* With the algorithm that `like` starts with. */
int hasher_begin(struct hasher *hasher, const char *like, struct err *e);
void hasher_add(struct hasher *hasher, struct span bytes);
void hasher_end(struct hasher *hasher, char out[DIGEST_SIZE]);
void hasher_drop(struct hasher *hasher);

int digest_of(struct span bytes, const char *like, char out[DIGEST_SIZE], struct err *e);

/* -EBADMSG unless they are the same. */
int digest_expect(const char *got, const char *wanted, struct err *e);
int digest_verify(struct span bytes, const char *wanted, struct err *e);
