/*
 * url.h - the parts of a URL. They point into the text, and are not decoded.
 */
#pragma once

#include "core/buf.h"

struct url {
    struct span scheme; /* empty if the text has no "://" */
    struct span user;   /* with the password, if any */
    struct span host;   /* an IPv6 address without its brackets */
    struct span port;
    struct span origin; /* all that comes before the path */
    struct span path;
    struct span query; /* with its "?" */
};

/* False if it has no host, a port that is none, or white space or a control character. */
bool url_parse(struct span text, struct url *out);

/* http, https or no scheme, and no user or password. */
bool url_is_web(const struct url *url);

bool url_is_loopback(const struct url *url);

/* Adds `part` with each %XX as the byte that it stands for. Any other "%" is itself. */
void url_decode(struct buf *out, struct span part);
