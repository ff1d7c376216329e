/*
 * greeting.h - how a program tells a proxy where it wants to go, and how it is answered: an HTTP
 * request with a whole URL, CONNECT, or SOCKS5, all on one port. No I/O; nothing is trusted.
 */
#pragma once

#include "core/err.h"
#include "gate/journal.h"
#include "gate/sink.h"

enum dialect {
    DIALECT_NONE, /* the program knows of no proxy, and its target came with the line */
    DIALECT_HTTP, /* the greeting is also the first request */
    DIALECT_CONNECT,
    DIALECT_SOCKS,
};

/* Starts zeroed. */
struct greeting {
    enum dialect dialect;
    struct target target;
    bool wants_tls; /* an https:// URL in the clear: the proxy is to do the encrypting */
};

/* Takes the greeting off the front of `in`, but for DIALECT_HTTP. Fails with -EAGAIN if more is
 * needed, and may by then have written to the client; otherwise with -EPROTO or -EMSGSIZE. */
int greeting_parse(struct greeting *greeting, struct span *in, const struct sink *to_client,
                   struct err *e);

void greeting_accept(const struct greeting *greeting, const struct sink *to_client);

/* `status` is as in HTTP. False if there is no way to say it. */
bool greeting_refuse(const struct greeting *greeting, const struct fate *fate, unsigned status,
                     const struct sink *to_client);
