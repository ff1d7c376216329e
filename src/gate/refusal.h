/*
 * refusal.h - why a connection was not made, in words, and in the forms that its client can read.
 */
#pragma once

#include "gate/journal.h"
#include "gate/policy.h"
#include "gate/sink.h"

/* `address` is what the target led to, if it is that which was refused; or NULL. */
struct fate refusal_of(const struct target *target, enum verdict verdict,
                       const struct address *address);

/* A whole response. Many clients show its first line alone, so that says it all. */
void refusal_write_http(const struct fate *fate, unsigned status, const struct sink *to_client);

void refusal_write_tls(const struct sink *to_client);
