/*
 * exchange.c - HTTP through the gate, in both directions, and a WebSocket after it.
 */
#include "fuzz.h"

#include "base/http1.h"
#include "gate/exchange.h"
#include "gate/exchange_websocket.h"

#define SECRET "s3cr3t-t0ken"
#define PROXY_TOKEN "Y29ycDpodW50ZXIy"

enum {
    FROM_PROXY_CLIENT = 1,
    TO_PROXY = 2,
    WITH_SECRETS = 4
};

static const struct target target = {"example.com", .port = 80};
static const struct gate_spec spec = {.secret_count = 1,
                                      .secrets = {{"TOKEN", "hutch-1", SECRET, "example.com"}}};
static struct matchers matchers; /* slow to make */

struct side {
    int (*take)(struct exchange *exchange, struct span *in, struct err *e);
    struct buf pending;
};

static void collect(void *into, struct span bytes) {
    buf_add(into, bytes);
}

static bool accepts(void *context __attribute__((unused)), struct span host) {
    return span_is(host, "example.com");
}

static bool shows_secret(struct span bytes, unsigned flags) {
    return ((flags & WITH_SECRETS) && memmem(bytes.ptr, bytes.len, SECRET, strlen(SECRET))) ||
           ((flags & TO_PROXY) && memmem(bytes.ptr, bytes.len, PROXY_TOKEN, strlen(PROXY_TOKEN)));
}

/* From there on, the mask goes by frames. */
static struct span before_websocket(struct span bytes) {
    size_t len = 0;

    while (len < bytes.len && !span_is_nocase(span_head(span_after(bytes, len), 9), "websocket")) {
        len++;
    }
    return span_head(bytes, len);
}

static int offer(struct exchange *exchange, struct side *side, struct span more) {
    struct err e;

    buf_add(&side->pending, more);
    struct span in = buf_span(&side->pending);
    int r = side->take(exchange, &in, &e);
    buf_consume(&side->pending, side->pending.len - in.len);
    CHECK(r != 0 || side->pending.len <= HTTP1_HEAD_MAX);
    CHECK(r >= 0 || is_harmless(span_of(e.msg)));
    return r == EXCHANGE_WAITS ? 0 : r;
}

static void check_authority(struct span authority) {
    struct target named;

    CHECK(target_parse(authority, 80, &named) && accepts(NULL, span_of(named.host)));
}

/* Reads as the server: no request names another host, or leaves doubt about where it ends. */
static void check_requests(struct span sent, unsigned flags) {
    struct http1_head head;
    struct http1_body body;
    struct http1_url url;
    struct err e;
    int r = 0;

    while (r == 0 && sent.len > 0) {
        r = http1_parse_request(&sent, &head, &e);
        if (r == -EMSGSIZE) {
            return; /* the gate adds fields and secrets */
        }
        CHECK(r == 0 && http1_body_init_request(&body, &head, &e) == 0);
        CHECK(http1_count_fields(&head, "Host") <= 1 && !span_is_nocase(head.method, "CONNECT"));
        CHECK(http1_count_fields(&head, "Proxy-Authorization") == !!(flags & TO_PROXY));
        CHECK(!(flags & WITH_SECRETS) ||
              span_is(http1_field(&head, "Accept-Encoding"), "identity"));
        if (head.minor_version > 0 || http1_count_fields(&head, "Host") > 0) {
            check_authority(http1_field(&head, "Host"));
        }
        if (http1_split_url(head.target, &url)) {
            check_authority(url.authority);
        }
        for (struct span piece; (r = http1_body_next(&body, &sent, &piece)) > 0;) {
        }
        CHECK(r == 0 || r == -EAGAIN);
        if (http1_count_fields(&head, "Upgrade") > 0) {
            return;
        }
    }
}

static int take_turns(struct exchange *exchange, struct pieces *pieces) {
    struct side sides[] = {{exchange_from_client, ROOMY_BUF}, {exchange_from_server, ROOMY_BUF}};
    struct span turns = pieces->rest, piece;
    int r = 0;

    for (size_t i = 0; r == 0 && span_split(&turns, '\f', &pieces->rest); i++) {
        while (r == 0 && pieces_next(pieces, &piece)) {
            r = offer(exchange, &sides[i % 2], piece);
        }
        r = r == 0 && i % 2 ? offer(exchange, &sides[0], span_of("")) : r;
    }
    buf_drop(&sides[0].pending);
    buf_drop(&sides[1].pending);
    return r;
}

static void play_exchange(struct pieces *pieces, struct buf *story) {
    SCOPED(buf) struct buf to_server = ROOMY_BUF;
    unsigned flags = take_number(&pieces->rest, 1);
    const char *login = flags & TO_PROXY ? "Basic " PROXY_TOKEN : NULL;
    struct secrets *secrets = flags & WITH_SECRETS ? secrets_new(&spec, &target) : NULL;
    struct exchange *exchange = exchange_new(&(struct exchange_config){
        .target = &target,
        .to_server = {collect, &to_server},
        .to_client = {collect, story},
        .accepts_host = accepts,
        .from_proxy_client = flags & FROM_PROXY_CLIENT,
        .to_proxy = flags & TO_PROXY,
        .proxy_authorization = login,
        .secrets = secrets,
        .matcher = matchers_get(&matchers, secrets, login),
    });

    int r = take_turns(exchange, pieces);
    exchange_server_ended(exchange);
    CHECK(!shows_secret(before_websocket(buf_span(story)), flags));
    check_requests(buf_span(&to_server), flags);
    buf_printf(story, "%d %d %d", r, exchange_is_all_answered(exchange),
               exchange_is_between_responses(exchange));
    buf_add(story, buf_span(&to_server));
    exchange_free(exchange);
    secrets_free(secrets);
}

/* The first byte holds flags. Then client and server take turns, with a form feed between. */
void fuzz_exchange(struct span input) {
    check_any_split(input, play_exchange);
}

/* Reads as a client, up to the first frame that RFC 6455 does not allow. */
static void check_frames(struct span bytes) {
    SCOPED(buf) struct buf data = ROOMY_BUF;

    while (bytes.len > 0) {
        uint32_t first = take_number(&bytes, 1);
        uint64_t len = take_number(&bytes, 1);
        bool is_control = first & 8;
        if ((first & 0x77) > 2 || len > (is_control ? 125 : 127) || (is_control && first < 0x80)) {
            break;
        }
        if (len == 127) {
            len = (uint64_t)take_number(&bytes, 4) << 32;
            len |= take_number(&bytes, 4);
        } else if (len == 126) {
            len = take_number(&bytes, 2);
        }
        struct span payload = span_shift(&bytes, len);
        CHECK(!shows_secret(payload, WITH_SECRETS));
        buf_add(&data, is_control ? span_of("") : payload);
    }
    CHECK(!shows_secret(buf_span(&data), WITH_SECRETS) && !shows_secret(bytes, WITH_SECRETS));
}

static void play_websocket(struct pieces *pieces, struct buf *story) {
    SCOPED(buf) struct buf pending = ROOMY_BUF;
    SCOPED(mask) struct mask mask = {0};
    struct secrets *secrets = secrets_new(&spec, &target);
    struct websocket websocket = {0};
    struct span all = pieces->rest;

    mask_init(&mask, matchers_get(&matchers, secrets, NULL), (struct sink){collect, story});
    for (struct span piece; pieces_next(pieces, &piece);) {
        buf_add(&pending, piece);
        struct span in = buf_span(&pending);
        websocket_pass(&websocket, &in, &mask);
        buf_consume(&pending, pending.len - in.len);
        CHECK(pending.len < 127);
    }
    mask_end(&mask);
    CHECK(story->len + pending.len == all.len);
    for (size_t i = 0; i < story->len; i++) {
        CHECK(story->ptr[i] == all.ptr[i] || story->ptr[i] == '*');
    }
    check_frames(buf_span(story));
    secrets_free(secrets);
}

/* What the server sends. Stars are the only change. */
void fuzz_websocket(struct span input) {
    check_any_split(input, play_websocket);
}
