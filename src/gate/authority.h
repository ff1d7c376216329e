/*
 * authority.h - the sessions that a sandbox's authority sets up for seal.c. All else of it is in
 * seal.h.
 *
 * Each function returns a session that has its role and no transport yet, or NULL with the reason
 * in OpenSSL's queue.
 */
#pragma once

#include "base/openssl.h"
#include "gate/seal.h"

#define AUTHORITY_LEAVES_MAX 64

/* One that passes for `target` with whoever trusts the authority. */
SSL *authority_new_server(struct authority *authority, const struct target *target);

/* One that believes nobody but `target`. The first call reads the system's authorities. */
SSL *authority_new_client(struct authority *authority, const struct target *target);
