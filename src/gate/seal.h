/*
 * seal.h - TLS for the hosts that a secret is bound to: one session with the client inside, under
 * the sandbox's own authority, and one with the real server, which must prove itself.
 *
 * Sessions work on bytes, and do no I/O. OpenSSL is loaded when the authority is made.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"
#include "gate/sink.h"
#include "gate/target.h"

struct authority;

/* Its key is new, and never leaves this process. Servers are believed by the system's authorities
 * and by those in `ca_file`, unless that is "". */
int authority_new(const char *ca_file, struct authority **out, struct err *e);
void authority_free(struct authority *authority);

/* As PEM. */
const char *authority_certificate(const struct authority *authority);

struct seal;

/* Each writes its records to `wire`. Both offer HTTP/1.1 alone. The client starts at once. */
int seal_accept(struct authority *authority, const struct target *target, struct sink wire,
                struct seal **out, struct err *e);
int seal_connect(struct authority *authority, const struct target *target, struct sink wire,
                 struct seal **out, struct err *e);
void seal_free(struct seal *seal);

/* Takes all of `records`, and adds their plain text to `plain`. Returns 1 once the other side has
 * said that it is done. A server that is not believed fails it with -EKEYREJECTED, and a message
 * such as "its certificate has expired". */
int seal_receive(struct seal *seal, struct span records, struct buf *plain, struct err *e);

/* Whether the handshake is over. Nothing may be sent before. */
bool seal_is_ready(const struct seal *seal);

void seal_send(struct seal *seal, struct span plain);

/* Says that we are done. The other side may go on. */
void seal_close(struct seal *seal);
