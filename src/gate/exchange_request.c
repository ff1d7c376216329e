#include "gate/exchange_request.h"

#include <ctype.h>
#include <inttypes.h>

#define HTTP_PORT 80

/* These say where a request goes and where it ends. */
static const char *const decisive_fields[] = {"host", "content-length", "transfer-encoding"};

/* With these a secret could come back compressed, recoded or in slices, and so pass the mask. */
static const char *const disguising_fields[] = {
    "Accept-Encoding", "Accept-Charset",           "TE", "Range", "If-Range",
    "Request-Range",   "Sec-WebSocket-Extensions",
};

/* After a switch to one of these, requests for other hosts could follow unseen. */
static const char *const unfollowed_protocols[] = {"h2", "HTTP", "TLS"};

static bool starts_nocase(struct span text, const char *prefix) {
    return span_is_nocase(span_head(text, strlen(prefix)), prefix);
}

/* Some servers read "_" in a name as "-". */
static bool is_decisive(struct span name) {
    for (size_t i = 0; i < COUNT(decisive_fields); i++) {
        const char *known = decisive_fields[i];
        size_t at = 0;

        while (at < name.len && known[at] != '\0' &&
               known[at] == (name.ptr[at] == '_' ? '-' : tolower((unsigned char)name.ptr[at]))) {
            at++;
        }
        if (at == name.len && known[at] == '\0') {
            return true;
        }
    }
    return false;
}

static int check_names(const struct http1_head *head, struct err *e) {
    struct http1_list options = {.fields = head->fields, .name = "Connection"};
    struct span fields = head->fields;

    for (struct http1_field field; http1_next_field(&fields, &field);) {
        if (is_decisive(field.name) && memchr(field.name.ptr, '_', field.name.len)) {
            return err_set(e, -EPROTO, "the request has a field %.*s; write it with a hyphen",
                           SPAN_ARG(field.name));
        }
    }
    /* A proxy in front of the server would remove the field. */
    for (struct span option; http1_list_next(&options, &option);) {
        if (is_decisive(option)) {
            return err_set(e, -EPROTO, "a request's Connection may not name %.*s",
                           SPAN_ARG(option));
        }
    }
    return 0;
}

static int split_target(struct checked_request *request, struct err *e) {
    struct span target = request->head.target;

    if (span_starts(target, "/")) {
        request->url.path = target;
    } else if (!(span_is(target, "*") && span_is(request->head.method, "OPTIONS")) &&
               !http1_split_url(target, &request->url)) {
        return err_set(e, -EPROTO,
                       "the request names neither a path nor an http(s):// URL; "
                       "for other schemes, use CONNECT");
    }
    return 0;
}

static int check_host(const struct exchange_config *config, struct span authority, struct err *e) {
    struct target named;

    if (!target_parse(authority, HTTP_PORT, &named)) {
        return err_set(e, -EPROTO, "the request's host is malformed; write HOST or HOST:PORT");
    }
    if (!config->accepts_host(config->context, span_of(named.host))) {
        return err_set(e, -EACCES, "the request names %s, but its connection is to %s", named.host,
                       TARGET_TEXT(config->target));
    }
    return 0;
}

static int check_hosts(const struct exchange_config *config, const struct checked_request *request,
                       struct err *e) {
    size_t count = http1_count_fields(&request->head, "Host");

    if (count > 1 || (count == 0 && request->head.minor_version > 0)) {
        return err_set(e, -EPROTO, "the request has %zu Host fields; send one", count);
    }
    if (request->url.authority.len > 0 && check_host(config, request->url.authority, e) < 0) {
        return e->code;
    }
    return count > 0 ? check_host(config, http1_field(&request->head, "Host"), e) : 0;
}

static int check_method(const struct exchange_config *config, struct span method, struct err *e) {
    if (span_is_nocase(method, "CONNECT")) {
        return err_set(e, -EPROTO, "CONNECT is not passed on; send it to the sandbox's own proxy");
    }
    if ((config->secrets || config->proxy_authorization) &&
        (span_is_nocase(method, "TRACE") || span_is_nocase(method, "TRACK"))) {
        return err_set(e, -EPROTO, "%.*s is not passed on, since its answer would echo a secret",
                       SPAN_ARG(method));
    }
    return 0;
}

static bool is_for_another_target(const struct exchange_config *config,
                                  const struct checked_request *request) {
    struct target named;

    return request->url.authority.len > 0 &&
           target_parse(request->url.authority, request->url.usual_port, &named) &&
           (!target_equal(&named, config->target) || request->url.is_https != config->is_https);
}

static bool asks_to_upgrade(const struct http1_head *head) {
    struct http1_list protocols = {.fields = head->fields, .name = "Upgrade"};
    bool asks = false;

    for (struct span protocol; http1_list_next(&protocols, &protocol); asks = true) {
        for (size_t i = 0; i < COUNT(unfollowed_protocols); i++) {
            if (starts_nocase(protocol, unfollowed_protocols[i])) {
                return false;
            }
        }
    }
    return asks && head->minor_version > 0;
}

int exchange_check_request(const struct exchange_config *config, struct span *in,
                           struct checked_request *out, struct err *e) {
    struct checked_request request = {0};
    struct span rest = *in;

    int r = http1_parse_request(&rest, &request.head, e);
    if (r < 0) {
        return r;
    }
    if (config->from_proxy_client && span_is(request.head.method, "CONNECT")) {
        return EXCHANGE_ELSEWHERE;
    }
    if (check_method(config, request.head.method, e) < 0 || split_target(&request, e) < 0) {
        return e->code;
    }
    if (config->from_proxy_client && is_for_another_target(config, &request)) {
        return EXCHANGE_ELSEWHERE;
    }
    if (check_hosts(config, &request, e) < 0 || check_names(&request.head, e) < 0 ||
        http1_body_init_request(&request.body, &request.head, e) < 0) {
        return e->code;
    }
    request.asks_to_upgrade = asks_to_upgrade(&request.head);
    *out = request;
    *in = rest;
    return 0;
}

/* A proxy connects to what the URL names, so that is the target, whatever the client wrote. */
static void write_request_line(const struct exchange_config *config,
                               const struct checked_request *request, struct buf *out) {
    buf_add(out, request->head.method);
    buf_add_char(out, ' ');
    if (config->to_proxy) {
        buf_printf(out, "http://%s", TARGET_TEXT(config->target));
        if (config->target->port == HTTP_PORT) {
            buf_truncate(out, out->len - strlen(":80"));
        }
    }
    if (request->url.path.len == 0 && span_is(request->head.method, "OPTIONS")) {
        buf_add_text(out, config->to_proxy ? "" : "*");
    } else if (!span_starts(request->url.path, "/")) {
        buf_add_char(out, '/');
    }
    buf_add(out, request->url.path);
    buf_add_text(out, request->head.minor_version > 0 ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
}

static bool is_dropped(const struct exchange_config *config, const struct checked_request *request,
                       struct span name) {
    for (size_t i = 0; config->secrets && i < COUNT(disguising_fields); i++) {
        if (span_is_nocase(name, disguising_fields[i])) {
            return true;
        }
    }
    return starts_nocase(name, "Proxy-") || span_is_nocase(name, "HTTP2-Settings") ||
           (span_is_nocase(name, "Upgrade") && !request->asks_to_upgrade);
}

/* Leaves out the options that name a field which is dropped. */
static void write_connection(const struct exchange_config *config,
                             const struct checked_request *request, struct http1_field field,
                             struct buf *out) {
    struct http1_list options = {.fields = field.text, .name = "Connection"};
    size_t start = out->len;

    for (struct span option; http1_list_next(&options, &option);) {
        if (!is_dropped(config, request, option)) {
            buf_add(out, out->len == start ? field.name : span_of(""));
            buf_add_text(out, out->len == start + field.name.len ? ": " : ", ");
            buf_add(out, option);
        }
    }
    buf_add_text(out, out->len > start ? "\r\n" : "");
}

static void write_field(const struct exchange_config *config, const struct checked_request *request,
                        struct http1_field field, struct buf *out) {
    buf_add(out, field.name);
    buf_add_text(out, ": ");
    if (span_is_nocase(field.name, "Content-Length")) {
        buf_printf(out, "%" PRIu64, request->body.left);
    } else if (span_is_nocase(field.name, "Transfer-Encoding")) {
        buf_add_text(out, "chunked");
    } else if (config->secrets && !span_is_nocase(field.name, "Host")) {
        secrets_swap(config->secrets, field.name, field.value, out);
    } else {
        buf_add(out, field.value);
    }
    buf_add_text(out, "\r\n");
}

int exchange_write_request(const struct exchange_config *config,
                           const struct checked_request *request, struct buf *out, struct err *e) {
    struct span fields = request->head.fields;

    write_request_line(config, request, out);
    if (request->url.authority.len > 0 && http1_count_fields(&request->head, "Host") == 0) {
        buf_printf(out, "Host: %.*s\r\n", SPAN_ARG(request->url.authority));
    }
    for (struct http1_field field; http1_next_field(&fields, &field);) {
        if (span_is_nocase(field.name, "Connection")) {
            write_connection(config, request, field, out);
        } else if (!is_dropped(config, request, field.name)) {
            write_field(config, request, field, out);
        }
    }
    if (config->secrets) {
        buf_add_text(out, "Accept-Encoding: identity\r\n");
    }
    if (config->to_proxy && config->proxy_authorization) {
        buf_printf(out, "Proxy-Authorization: %s\r\n", config->proxy_authorization);
    }
    buf_add_text(out, "\r\n");
    if (out->overflowed) {
        return err_set(e, -EMSGSIZE, "with its secrets in, the request's head is over %zu KiB",
                       out->max / KIB);
    }
    return 0;
}

int exchange_write_trailer(struct span fields, struct buf *out, struct err *e) {
    buf_add_text(out, "0\r\n");
    for (struct http1_field field; http1_next_field(&fields, &field);) {
        if (is_decisive(field.name)) {
            return err_set(e, -EPROTO, "a request's trailer may not hold %.*s",
                           SPAN_ARG(field.name));
        }
        if (!starts_nocase(field.name, "Proxy-")) {
            buf_add(out, field.text);
        }
    }
    buf_add_text(out, "\r\n");
    return 0;
}
