#include "base/url.h"

#include <arpa/inet.h>

/* Moves off the front of `text` all that comes before any of `stops`. */
static struct span shift_until(struct span *text, const char *stops) {
    size_t len = 0;

    while (len < text->len && !strchr(stops, text->ptr[len])) {
        len++;
    }
    return span_shift(text, len);
}

static bool parse_authority(struct span authority, struct url *url) {
    const char *at = memrchr(authority.ptr, '@', authority.len);
    uint64_t port;

    if (at) {
        url->user = span_shift(&authority, (size_t)(at - authority.ptr));
        span_skip(&authority, "@");
    }
    bool bracketed = span_skip(&authority, "[");
    url->host = shift_until(&authority, bracketed ? "]" : ":");
    if (url->host.len == 0 || (bracketed && !span_skip(&authority, "]"))) {
        return false;
    }
    if (!span_skip(&authority, ":")) {
        return authority.len == 0;
    }
    url->port = authority;
    return span_number(authority, 10, &port) && port > 0 && port <= UINT16_MAX;
}

bool url_parse(struct span text, struct url *out) {
    const struct span none = span_of("");
    struct url url = {none, none, none, none, none, none, none};
    struct span rest = text;

    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)text.ptr[i] <= ' ' || text.ptr[i] == 0x7f) {
            return false;
        }
    }
    struct span scheme = shift_until(&rest, ":/");
    if (span_skip(&rest, "://")) {
        url.scheme = scheme;
    } else {
        rest = text;
    }
    if (!parse_authority(shift_until(&rest, "/?#"), &url)) {
        return false;
    }
    url.origin = span_head(text, text.len - rest.len);
    url.path = shift_until(&rest, "?#");
    url.query = shift_until(&rest, "#");
    *out = url;
    return true;
}

bool url_is_web(const struct url *url) {
    return url->user.len == 0 && (url->scheme.len == 0 || span_is_nocase(url->scheme, "http") ||
                                  span_is_nocase(url->scheme, "https"));
}

bool url_is_loopback(const struct url *url) {
    char host[INET6_ADDRSTRLEN];
    unsigned char address[4];

    snprintf(host, sizeof host, "%.*s", SPAN_ARG(url->host));
    return span_is_nocase(url->host, "localhost") || span_is(url->host, "::1") ||
           span_is(url->host, "0.0.0.0") ||
           (inet_pton(AF_INET, host, address) == 1 && address[0] == IN_LOOPBACKNET);
}

void url_decode(struct buf *out, struct span part) {
    uint64_t byte;

    while (part.len > 0) {
        char c = *span_shift(&part, 1).ptr;
        if (c == '%' && part.len >= 2 && span_number(span_head(part, 2), 16, &byte)) {
            c = (char)byte;
            span_shift(&part, 2);
        }
        buf_add_char(out, c);
    }
}
