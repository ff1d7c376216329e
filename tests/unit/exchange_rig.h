/*
 * exchange_rig.h - an exchange with example.com:80 between two buffers, and scripts to play on it.
 */
#pragma once

#include "unit.h"

#include "gate/exchange.h"

#define PROXY_TOKEN "Y29ycDpodW50ZXIy" /* corp:hunter2 */

enum {
    FROM_PROXY_CLIENT = 1,
    TO_PROXY = 2,
    WITH_PROXY_LOGIN = 4
};

struct rig {
    struct target target;
    struct secrets *secrets;
    struct matchers matchers;
    struct exchange *exchange;
    struct buf from_client, from_server, to_server, to_client;
    int result; /* of the last offer of the client's bytes, or the first failure */
    struct err e;
};

static inline void rig_collect(void *into, struct span bytes) {
    assert_true(buf_add(into, bytes));
}

static inline bool rig_accepts(void *context __attribute__((unused)), struct span host) {
    return span_is(host, "example.com") || span_is(host, "www.example.com") || span_is(host, "::1");
}

/* `spec` may be NULL. */
static inline void rig_init(struct rig *rig, unsigned flags, const struct gate_spec *spec) {
    const char *login = flags & WITH_PROXY_LOGIN ? "Basic " PROXY_TOKEN : NULL;
    struct buf empty = BUF_INIT(4 * MIB);

    *rig = (struct rig){
        .from_client = empty, .from_server = empty, .to_server = empty, .to_client = empty};
    assert_true(target_parse(span_of("example.com"), 80, &rig->target));
    rig->secrets = spec ? secrets_new(spec, &rig->target) : NULL;
    rig->exchange = exchange_new(&(struct exchange_config){
        .target = &rig->target,
        .to_server = {rig_collect, &rig->to_server},
        .to_client = {rig_collect, &rig->to_client},
        .accepts_host = rig_accepts,
        .from_proxy_client = flags & FROM_PROXY_CLIENT,
        .to_proxy = flags & TO_PROXY,
        .proxy_authorization = login,
        .secrets = rig->secrets,
        .matcher = matchers_get(&rig->matchers, rig->secrets, login),
    });
}

static inline void rig_drop(struct rig *rig) {
    exchange_free(rig->exchange);
    matchers_drop(&rig->matchers);
    secrets_free(rig->secrets);
    buf_drop(&rig->from_client);
    buf_drop(&rig->from_server);
    buf_drop(&rig->to_server);
    buf_drop(&rig->to_client);
}

static inline void rig_offer(struct rig *rig, struct buf *from) {
    struct span in = buf_span(from);

    if (rig->result >= 0) {
        rig->result = from == &rig->from_client ? exchange_from_client(rig->exchange, &in, &rig->e)
                                                : exchange_from_server(rig->exchange, &in, &rig->e);
        buf_consume(from, from->len - in.len);
    }
}

/* As the gate does, it offers what the client has waiting whenever the server has spoken. */
static inline void rig_send(struct rig *rig, struct buf *from, struct span bytes, size_t step) {
    while (bytes.len > 0) {
        buf_add(from, span_shift(&bytes, step));
        rig_offer(rig, from);
        if (from == &rig->from_server) {
            rig_offer(rig, &rig->from_client);
        }
    }
}

static inline void rig_client(struct rig *rig, const char *text) {
    rig_send(rig, &rig->from_client, span_of(text), SIZE_MAX);
}

static inline void rig_server(struct rig *rig, const char *text) {
    rig_send(rig, &rig->from_server, span_of(text), SIZE_MAX);
}

/* In the place of what a side must get: all that the other sent. */
#define SAME "="

struct script {
    const char *name;
    const char *turns[4];              /* the client's, the server's, and both again */
    const char *to_server, *to_client; /* NULL for nothing */
    int result;
    unsigned flags;
};

static inline void rig_expect(const struct script *script, const struct buf *got, const char *want,
                              size_t first_turn) {
    SCOPED(buf) struct buf sent = BUF_INIT(MIB);

    for (size_t i = first_turn; i < COUNT(script->turns) && script->turns[i]; i += 2) {
        buf_add_text(&sent, script->turns[i]);
    }
    expect_text(script->name, got, !want ? "" : strcmp(want, SAME) == 0 ? buf_text(&sent) : want);
}

static inline void rig_play(const struct script *script, const struct gate_spec *spec) {
    static const size_t steps[] = {SIZE_MAX, 1, 2, 3, 7};

    for (const size_t *step = steps; step < steps + COUNT(steps); step++) {
        SCOPED(rig) struct rig rig = {0};

        rig_init(&rig, script->flags, spec);
        for (size_t i = 0; i < COUNT(script->turns) && script->turns[i]; i++) {
            rig_send(&rig, i % 2 ? &rig.from_server : &rig.from_client, span_of(script->turns[i]),
                     *step);
        }
        expect_number(script->name, rig.result, script->result);
        rig_expect(script, &rig.to_server, script->to_server, 0);
        rig_expect(script, &rig.to_client, script->to_client, 1);
    }
}

#define PLAY_ALL(scripts, spec)                      \
    for (size_t at = 0; at < COUNT(scripts); at++) { \
        rig_play(&(scripts)[at], (spec));            \
    }

#define HOST "Host: example.com\r\n"
#define GET_WITH(fields) "GET / HTTP/1.1\r\n" HOST fields "\r\n"
#define POST_WITH(fields) "POST / HTTP/1.1\r\n" HOST fields "\r\n"
#define GET GET_WITH("")
#define IN_CHUNKS "Transfer-Encoding: chunked\r\n"
#define TO_WEBSOCKET "Connection: Upgrade\r\nUpgrade: websocket\r\n"
#define OK_WITH(fields) "HTTP/1.1 200 OK\r\n" fields "\r\n"
#define OK OK_WITH("Content-Length: 2\r\n") "hi"
#define SWITCHING "HTTP/1.1 101 Switching Protocols\r\n" TO_WEBSOCKET "\r\n"
