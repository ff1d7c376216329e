/*
 * authority_certificate.h - the certificates of a sandbox's authority: its own, and servers'.
 *
 * They carry all that RFC 5280 asks for, since some clients insist. OpenSSL must be loaded. Each
 * function returns NULL if it fails, with the reason in OpenSSL's queue.
 */
#pragma once

#include "base/openssl.h"
#include "gate/target.h"

#define CERTIFICATE_LEAF_DAYS 90

EVP_PKEY *certificate_new_key(void);

X509 *certificate_new_root(EVP_PKEY *key);

/* For a server that holds `key`, and is `target`'s host. */
X509 *certificate_new_leaf(X509 *root, EVP_PKEY *root_key, EVP_PKEY *key,
                           const struct target *target);

/* To be freed. */
char *certificate_to_pem(X509 *certificate);
