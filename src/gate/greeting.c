#include "gate/greeting.h"

#include <ctype.h>

#include "base/http1.h"
#include "gate/refusal.h"

/* RFC 1928 */
enum {
    SOCKS_VERSION = 5,
    SOCKS_CONNECT = 1
};
enum {
    SOCKS_NO_LOGIN = 0,
    SOCKS_NO_METHOD = 0xff
};
enum {
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_IPV6 = 4
};
enum {
    SOCKS_DONE = 0,
    SOCKS_FAILURE = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_UNREACHABLE = 4
};

static size_t byte_at(struct span bytes, size_t index) {
    return (unsigned char)bytes.ptr[index];
}

static void reply_socks(int code, const struct sink *to_client) {
    const char reply[10] = {SOCKS_VERSION, (char)code, 0, SOCKS_IPV4};

    sink_write(to_client, (struct span){reply, sizeof reply});
}

static int parse_socks_methods(struct greeting *greeting, struct span *in,
                               const struct sink *to_client, struct err *e) {
    if (in->len < 2 || in->len - 2 < byte_at(*in, 1)) {
        return -EAGAIN;
    }
    struct span methods = span_after(span_shift(in, 2 + byte_at(*in, 1)), 2);
    bool is_open = memchr(methods.ptr, SOCKS_NO_LOGIN, methods.len);
    const char reply[] = {SOCKS_VERSION, (char)(is_open ? SOCKS_NO_LOGIN : SOCKS_NO_METHOD)};

    sink_write(to_client, (struct span){reply, sizeof reply});
    greeting->dialect = DIALECT_SOCKS;
    return is_open ? 0 : err_set(e, -EPROTO, "this proxy takes no login");
}

static int parse_socks_request(struct target *target, struct span *in, struct err *e) {
    if (in->len < 5) {
        return -EAGAIN;
    }
    size_t kind = byte_at(*in, 3);
    size_t len = kind == SOCKS_IPV4 ? 4 : kind == SOCKS_IPV6 ? 16 : 1 + byte_at(*in, 4);
    if (byte_at(*in, 0) != SOCKS_VERSION || byte_at(*in, 1) != SOCKS_CONNECT ||
        (kind != SOCKS_IPV4 && kind != SOCKS_IPV6 && kind != SOCKS_NAME)) {
        return err_set(e, -EPROTO, "this proxy makes outgoing TCP connections only");
    }
    if (in->len < 4 + len + 2) {
        return -EAGAIN;
    }
    struct span host = span_after(span_shift(in, 4 + len), 4), port = span_shift(in, 2);
    struct target asked = {.port = (uint16_t)(byte_at(port, 0) << 8 | byte_at(port, 1))};
    if (kind != SOCKS_NAME) {
        struct address address = address_of_ipv4(0);
        memcpy(address.bytes + sizeof address.bytes - len, host.ptr, len);
        target_set_address(&asked, &address);
    }
    if (asked.port == 0 || (kind == SOCKS_NAME && !target_set_host(&asked, span_after(host, 1)))) {
        return err_set(e, -EPROTO, "it names no host and port");
    }
    *target = asked;
    return 0;
}

/* A request that is to go on to a server stays in `in`. */
static int parse_http(struct greeting *greeting, struct span *in, struct err *e) {
    struct http1_head head;
    struct http1_url url;

    greeting->dialect = DIALECT_HTTP;
    http1_skip_empty_lines(in);
    if (in->len > 0 && !isgraph((int)byte_at(*in, 0)) && !span_is(*in, "\r")) {
        /* Such as TLS, whose client would wait for ever. */
        return err_set(e, -EPROTO, "this proxy speaks HTTP/1 and SOCKS5");
    }
    struct span rest = *in;
    int r = http1_parse_request(&rest, &head, e);
    if (r < 0) {
        return r;
    }
    if (span_is(head.method, "CONNECT")) {
        if (!target_parse(head.target, 0, &greeting->target)) {
            return err_set(e, -EPROTO, "CONNECT needs a host and a port, as in example.com:443");
        }
        greeting->dialect = DIALECT_CONNECT;
        *in = rest;
        return 0;
    }
    if (!http1_split_url(head.target, &url) ||
        !target_parse(url.authority, url.usual_port, &greeting->target)) {
        return err_set(e, -EPROTO, "a proxy needs a whole URL, as in http://example.com/");
    }
    greeting->wants_tls = url.is_https;
    return 0;
}

int greeting_parse(struct greeting *greeting, struct span *in, const struct sink *to_client,
                   struct err *e) {
    if (in->len == 0) {
        return -EAGAIN;
    }
    if (greeting->dialect == DIALECT_NONE && byte_at(*in, 0) == SOCKS_VERSION) {
        int r = parse_socks_methods(greeting, in, to_client, e);
        if (r < 0) {
            return r;
        }
    }
    return greeting->dialect == DIALECT_SOCKS ? parse_socks_request(&greeting->target, in, e)
                                              : parse_http(greeting, in, e);
}

void greeting_accept(const struct greeting *greeting, const struct sink *to_client) {
    if (greeting->dialect == DIALECT_SOCKS) {
        reply_socks(SOCKS_DONE, to_client);
    } else if (greeting->dialect == DIALECT_CONNECT) {
        sink_write(to_client, span_of("HTTP/1.1 200 Connection established\r\n\r\n"));
    }
}

bool greeting_refuse(const struct greeting *greeting, const struct fate *fate, unsigned status,
                     const struct sink *to_client) {
    if (greeting->dialect == DIALECT_SOCKS) {
        reply_socks(status == 403   ? SOCKS_NOT_ALLOWED
                    : status == 502 ? SOCKS_UNREACHABLE
                                    : SOCKS_FAILURE,
                    to_client);
    } else if (greeting->dialect != DIALECT_NONE || greeting->target.port == 80) {
        refusal_write_http(fate, status, to_client);
    } else if (greeting->target.port == 443) {
        refusal_write_tls(to_client);
    } else {
        return false;
    }
    return true;
}
