/*
 * pair.h - a seal, with a session of OpenSSL's own at the other end.
 */
#pragma once

#include "gate/authority.h"

/* An outside authority, the key of its servers, and a sandbox's authority that believes it. */
extern struct world {
    EVP_PKEY *root_key, *server_key;
    X509 *root;
    char *root_pem, ca_file[32];
    struct authority *authority;
} world;

/* Before all tests. The system has no authorities afterwards. */
int world_make(void **state);

X509 *world_leaf_for(const char *host);
void world_write_ca_file(const char *text);

struct pair {
    struct seal *seal;
    SSL *peer;
    struct buf plain;
    struct err e;
};

struct pair pair_with_strict_client(const char *host);

/* Takes `leaf`. */
struct pair pair_with_server(struct authority *ours, const char *host, X509 *leaf);

void pair_drop(struct pair *pair);

/* Give the seal what the peer has written: the next `len` bytes, or all in pieces. */
int pair_pass(struct pair *pair, size_t len);
int pair_pass_all(struct pair *pair, size_t piece);

int pair_shake(struct pair *pair, size_t piece);

/* `then` is the SSL_ERROR that follows the text. */
void pair_expect_at_peer(struct pair *pair, struct span want, int then);

void expect_error(int r, const struct err *e, int code, const char *words);
