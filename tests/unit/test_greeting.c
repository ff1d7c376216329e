#include "unit.h"

#include "base/http1.h"
#include "gate/greeting.h"
#include "gate/names.h"
#include "gate/sniff.h"

static void add_to(void *buffer, struct span bytes) {
    buf_add(buffer, bytes);
}

/* Describes the outcome as "TARGET|what was left|what was replied", or as the error. */
static void greet(struct span sent, size_t step, struct buf *out) {
    SCOPED(buf) struct buf held = BUF_INIT(MIB);
    SCOPED(buf) struct buf replies = BUF_INIT(KIB);
    struct greeting greeting = {0};
    struct err e;
    int r = -EAGAIN;

    while (r == -EAGAIN && sent.len > 0) {
        buf_add(&held, span_shift(&sent, step));
        struct span in = buf_span(&held);
        r = greeting_parse(&greeting, &in, &(struct sink){add_to, &replies}, &e);
        buf_consume(&held, held.len - in.len);
    }
    buf_add(&held, sent);
    if (r < 0) {
        buf_add_text(out, r == -EAGAIN ? "more" : r == -EMSGSIZE ? "too long" : "bad");
        return;
    }
    buf_printf(out, "%s%s|", greeting.wants_tls ? "tls " : "", TARGET_TEXT(&greeting.target));
    buf_printf(out, "%s|%zu", greeting.dialect == DIALECT_HTTP ? "all" : buf_text(&held),
               replies.len);
}

#define SOCKS "\5\2\2\0"

TEST(greetings_name_their_target) {
    static const struct {
        struct span sent;
        const char *want;
    } rows[] = {
        {BYTES("CONNECT a.test:443 HTTP/1.1\r\nHost: b.test\r\n\r\nnext"), "a.test:443|next|0"},
        {BYTES("CONNECT [::1]:22 HTTP/1.0\r\n\r\n"), "[::1]:22||0"},
        {BYTES("CONNECT a.test:22 HTTP/1.0\n\n"), "bad"},
        {BYTES("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n"), "more"},
        {BYTES("GET http://a.test#b.test/ HTTP/1.1\r\n\r\n"), "bad"},
        {BYTES("CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n"), "more"},
        {BYTES("CONNECT a.test HTTP/1.1\r\n\r\n"), "bad"},
        {BYTES("GET http://a.test/x HTTP/1.1\r\n\r\n"), "a.test:80|all|0"},
        {BYTES("\r\nPOST HTTP://A.test:81?b.test HTTP/1.1\r\n\r\n"), "a.test:81|all|0"},
        {BYTES("GET https://a.test HTTP/1.1\r\n\r\n"), "tls a.test:443|all|0"},
        {BYTES("GET http://a.test@b.test/ HTTP/1.1\r\n\r\n"), "bad"},
        {BYTES("GET ftp://a.test/ HTTP/1.1\r\n\r\n"), "bad"},
        {BYTES("GET / HTTP/1.1\r\n\r\n"), "bad"},
        {BYTES("GET http://a.test/\r\n"), "bad"},
        {BYTES("\x16\3\1"), "bad"},
        {BYTES("\4\1\0P"), "bad"},
        {BYTES(SOCKS "\5\1\0\3\6a.test\1\xbbnext"), "a.test:443|next|2"},
        {BYTES(SOCKS "\5\1\0\1\xcb\0\x71\7\0\x16"), "203.0.113.7:22||2"},
        {BYTES(SOCKS "\5\1\0\4\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0\1"), "[::1]:1||2"},
        {BYTES(SOCKS "\5\1\0\3\5"
                     "127.1\0P"),
         "127.0.0.1:80||2"},
        {BYTES(SOCKS "\5\1\0\3\6a.test\1"), "more"},
        {BYTES(SOCKS "\5\1\0\3\6a.test\0\0"), "bad"},
        {BYTES(SOCKS "\5\1\0\3\6a\0test\0P"), "bad"},
        {BYTES(SOCKS "\5\1\0\3\0\0P"), "bad"},
        {BYTES(SOCKS "\5\2\0\1\0\0\0\0\0P"), "bad"},
        {BYTES(SOCKS "\5\3\0\1\0\0\0\0\0P"), "bad"},
        {BYTES("\5\1\2"), "bad"},
    };
    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        SCOPED(buf) struct buf got = BUF_INIT(KIB);
        greet(rows[i / 2].sent, i % 2 ? 1 : SIZE_MAX, &got);
        expect_text(rows[i / 2].sent.ptr, &got, rows[i / 2].want);
    }
}

TEST(a_head_may_reach_its_limit_and_not_pass_it) {
    for (size_t over = 0; over <= 1; over++) {
        SCOPED(buf) struct buf sent = BUF_INIT(MIB);
        SCOPED(buf) struct buf got = BUF_INIT(KIB);
        buf_add_text(&sent, "CONNECT a.test:443 HTTP/1.1\r\nX: ");
        buf_printf(&sent, "%0*d\r\n\r\n", (int)(HTTP1_HEAD_MAX + over - sent.len - 4), 0);
        greet(buf_span(&sent), 5000, &got);
        expect_text("head", &got, over ? "too long" : "a.test:443||0");
    }
}

TEST(what_a_lenient_server_would_take_for_http_or_tls_counts_as_that) {
    static const struct {
        struct span sent;
        enum protocol want;
    } rows[] = {
        {BYTES("GET / HTTP/1.1"), PROTOCOL_HTTP1},
        {BYTES("M-SEARCH * HTTP/1.1"), PROTOCOL_HTTP1},
        {BYTES("\r\n\r\n get\t/\thttp/1.0"), PROTOCOL_HTTP1},
        {BYTES("GET /\0 HTTP/01.1"), PROTOCOL_HTTP1},
        {BYTES("GET / HTTP/2.0"), PROTOCOL_HTTP1},
        {BYTES("GET  http://b.test/\r\n"), PROTOCOL_HTTP1},
        {BYTES("PRI * HTTP/2.0"), PROTOCOL_NAMELESS},
        {BYTES("GET /\r\n"), PROTOCOL_NAMELESS},
        {BYTES("GET x://b.test RTSP/1.0\r\n"), PROTOCOL_NAMELESS},
        {BYTES("\x16\3"), PROTOCOL_TLS},
        {BYTES("\x16\0\0\0\x40\1"), PROTOCOL_TLS},
        {BYTES("\x16\1\0\0\x40\0"), PROTOCOL_OTHER},
        {BYTES("\x15\3\1\0\2\1\x5a"), PROTOCOL_TLS},
        {BYTES("\x15\0\0\0"), PROTOCOL_OTHER},
        {BYTES("SSH-2.0-OpenSSH_9.2 Debian\r\nGET / HTTP/1.1"), PROTOCOL_OTHER},
        {BYTES("SET link http://a.test/\r\n"), PROTOCOL_OTHER},
        {BYTES("\0\0\0\x08\4\xd2\x16/"), PROTOCOL_OTHER},
        {BYTES("PING\n"), PROTOCOL_OTHER},
        {BYTES("GET /path HTTP/"), PROTOCOL_UNKNOWN},
        {BYTES("hello there"), PROTOCOL_UNKNOWN},
    };
    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        struct span rest = rows[i / 2].sent;
        struct sniffer sniffer = {0};
        enum protocol got = PROTOCOL_UNKNOWN;
        while (got == PROTOCOL_UNKNOWN && rest.len > 0) {
            got = sniff(&sniffer, span_shift(&rest, i % 2 ? 1 : SIZE_MAX));
        }
        expect_number(rows[i / 2].sent.ptr, got, rows[i / 2].want);
    }
}

TEST(only_what_may_become_a_usual_request_or_a_hello_is_held_back) {
    assert_true(sniff_is_worth_waiting(span_of("PO")));
    assert_true(sniff_is_worth_waiting(span_of("GET /a/long/path")));
    assert_true(sniff_is_worth_waiting(span_of("\x16")));
    assert_false(sniff_is_worth_waiting(span_of("PING")));
    assert_false(sniff_is_worth_waiting(span_of("GET key")));
}

TEST(an_address_of_the_resolver_leads_to_its_latest_name_or_nowhere) {
    SCOPED(names) struct names names = {0};
    uint32_t last = GUEST_NAMES_ADDRESS + GUEST_NAMES_MAX - 1;
    struct target target;

    assert_false(names_find(&names, &(struct line_opening){last, 80}, &target));
    assert_false(names_learn(&names, &(struct naming){last + 1, "a.test"}));
    assert_false(names_learn(&names, &(struct naming){GUEST_NAMES_ADDRESS - 1, "a.test"}));
    assert_true(names_learn(&names, &(struct naming){last, "a.test"}));
    assert_true(names_learn(&names, &(struct naming){last, "b.test"}));
    assert_true(names_find(&names, &(struct line_opening){last, 80}, &target));
    assert_string_equal(TARGET_TEXT(&target), "b.test:80");
    assert_false(names_find(&names, &(struct line_opening){last, 65536 + 80}, &target));
    assert_false(names_find(&names, &(struct line_opening){last - 1, 80}, &target));
    assert_true(names_learn(&names, &(struct naming){last, "\x1b[2J"}));
    assert_false(names_find(&names, &(struct line_opening){last, 80}, &target));
    assert_true(names_find(&names, &(struct line_opening){0xcb007107, 22}, &target));
    assert_string_equal(TARGET_TEXT(&target), "203.0.113.7:22");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(greetings_name_their_target),
        cmocka_unit_test(a_head_may_reach_its_limit_and_not_pass_it),
        cmocka_unit_test(what_a_lenient_server_would_take_for_http_or_tls_counts_as_that),
        cmocka_unit_test(only_what_may_become_a_usual_request_or_a_hello_is_held_back),
        cmocka_unit_test(an_address_of_the_resolver_leads_to_its_latest_name_or_nowhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
