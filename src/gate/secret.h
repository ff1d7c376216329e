/*
 * secret.h - the secrets of one connection: swapped in on the way out, masked on the way back.
 *
 * No I/O. The specs are borrowed.
 */
#pragma once

#include "core/buf.h"
#include "gate/secret_matcher.h"
#include "gate/spec.h"
#include "gate/target.h"

struct secrets;

/* Those of the spec's that are bound to the target; NULL if none is. */
struct secrets *secrets_new(const struct gate_spec *spec, const struct target *target);
void secrets_free(struct secrets *secrets);

/* Adds the value of a request's field to `out`, with the secrets in place of their placeholders.
 * Basic credentials in Authorization are decoded for this, and encoded again. */
void secrets_swap(const struct secrets *secrets, struct span name, struct span value,
                  struct buf *out);

/* A matcher takes some 400 bytes for each byte of a secret, so connections share them. They are all
 * for one spec. Starts zeroed. */
struct matchers {
    struct shared_matcher *items;
    size_t count;
};

void matchers_drop(struct matchers *matchers);

/* Finds the secrets, and the value of a Proxy-Authorization, in each spelling that a server may
 * well echo them in. Either may be NULL; if both are, so is the result. That and
 * `proxy_authorization` last as long as `matchers` is used. */
const struct matcher *matchers_get(struct matchers *matchers, const struct secrets *secrets,
                                   const char *proxy_authorization);
