/*
 * upstream.h - a company's proxy: where it is, which targets go round it, and how it is asked for a
 * tunnel. No I/O. No message holds the password, or any text that the proxy chose.
 */
#pragma once

#include "core/err.h"
#include "gate/target.h"

struct upstream {
    struct target proxy;
    char *authorization; /* the value of Proxy-Authorization, or NULL */
};

/* [http://][USER[:PASSWORD]@]HOST[:PORT]. The port is 1080 unless given, as it is for curl. */
int upstream_parse(const char *url, struct upstream *out, struct err *e);
void upstream_drop(struct upstream *upstream);

/* `list` is read as curl reads NO_PROXY. It is "*", or has commas or spaces between addresses,
 * ranges, and names that stand for all below them too. No name matches what it resolves to. */
bool upstream_is_bypassed(const char *list, const struct target *target);

/* The CONNECT request, to be freed. */
char *upstream_request(const struct upstream *upstream, const struct target *target);

/* Moves a reply that grants the tunnel off the front of `in`, which is all that the proxy has sent.
 * -EAGAIN, with no message, if more is needed. Messages are to follow "the proxy HOST:PORT: ". */
int upstream_parse_reply(const struct upstream *upstream, struct span *in, struct err *e);
