#include "base/http1.h"
#include "core/mem.h"
#include "gate/upstream.h"
#include "unit.h"

TEST(a_url_gives_the_proxy_and_its_credentials) {
    static const char *const rows[][3] = {
        {"http://Proxy.test:3128/", "proxy.test:3128", ""},
        {" HTTP://proxy.test\n", "proxy.test:1080", ""},
        {"10.0.0.1:8080", "10.0.0.1:8080", ""},
        {"http://[fd00::1]:3128", "[fd00::1]:3128", ""},
        {"al:pw@proxy.test:1", "proxy.test:1", "Basic YWw6cHc="},
        {"http://al@proxy.test:1", "proxy.test:1", "Basic YWw6"},
        {"http://al:p@w@proxy.test:1", "proxy.test:1", "Basic YWw6cEB3"},
        {"http://c%5Cal:%3e%3F%ff%0d%0a@proxy.test:1", "proxy.test:1", "Basic Y1xhbDo+P/8NCg=="},
        {"http://al:%zz%4@proxy.test:1", "proxy.test:1", "Basic YWw6JXp6JTQ="},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(upstream) struct upstream upstream = {0};
        struct err e;
        expect_number(rows[i][0], upstream_parse(rows[i][0], &upstream, &e), 0);
        assert_string_equal(TARGET_TEXT(&upstream.proxy), rows[i][1]);
        assert_string_equal(upstream.authorization ? upstream.authorization : "", rows[i][2]);
    }
}

TEST(a_bad_url_is_refused_without_showing_its_password) {
    SCOPED(mem) char *huge = xasprintf("al:4711%09000d@proxy.test", 0);
    const char *const rows[][2] = {
        {"https://al:4711@proxy.test", "https://"},
        {"socks5h://al:4711@proxy.test", "socks5h://"},
        {"http://al:4711/x@proxy.test", "malformed"},
        {"http://al:4711#@proxy.test", "malformed"},
        {"al:4711://x@proxy.test", "malformed"},
        {"http://al:4711 x@proxy.test", "malformed"},
        {"http://al:4711@proxy.test:65536", "malformed"},
        {"http://al:4711@pro$y.test", "malformed"},
        {"http://al:4711@", "malformed"},
        {" ", "malformed"},
        {huge, "bytes long"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct upstream upstream;
        struct err e = {0};
        upstream_parse(rows[i][0], &upstream, &e);
        if (!strstr(e.msg, rows[i][1]) || strstr(e.msg, "4711")) {
            fail_msg("%s: \"%s\"", rows[i][0], e.msg);
        }
    }
}

TEST(the_bypass_list_is_read_as_curl_reads_it) {
    static const struct {
        const char *list, *target;
        bool want;
    } rows[] = {
        {"", "example.com", false},
        {"*", "example.com", true},
        {"*", "10.1.2.3", true},
        {"a.test,*", "example.com", false},
        {"example.com", "example.com:8443", true},
        {"example.com", "a.b.example.com", true},
        {"example.com", "notexample.com", false},
        {"example.com", "example.com.test", false},
        {"www.example.com", "example.com", false},
        {".example.com", "example.com", true},
        {".EXAMPLE.com.", "www.example.com", true},
        {"*.example.com", "www.example.com", false},
        {"example.com:443", "example.com", false},
        {"!example.com", "example.com", false},
        {" a.test ,, $,\texample.com , b.test", "example.com", true},
        {"a.test example.com", "example.com", true},
        {". , ,", "example.com", false},
        {"10.1.2.3", "10.1.2.3", true},
        {"10.1.2.3", "10.1.2.30", false},
        {".2.3", "10.1.2.3", false},
        {"10.0.0.0/8", "10.255.2.3:22", true},
        {"10.0.0.0/9", "10.255.2.3", false},
        {"10.0.0.0/33", "10.0.0.0", false},
        {"0.0.0.0/1", "example.com", false},
        {"fd00::1", "[fd00:0::1]", true},
        {"fd00::/8", "[fd12::1]", true},
        {"fd00::/16", "[fd12::1]", false},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct target target;
        assert_true(target_parse(span_of(rows[i].target), 443, &target));
        expect_number(rows[i].list, upstream_is_bypassed(rows[i].list, &target), rows[i].want);
    }
}

TEST(a_reply_is_judged_once_its_head_is_whole) {
    static const char *const rows[][2] = {
        {"HTTP/1.1 200 Connection established\r\n\r\n", ""},
        {"HTTP/1.1 100 Wait\r\n\r\nHTTP/1.0 204\r\nContent-Length: 9\r\n\r\n", ""},
        {"HTTP/1.1 407 \033[2J\r\n\r\n", "it wants a user and a password (407)"},
        {"HTTP/1.1 403 No\r\n\r\n", "it forbids this target (403)"},
        {"HTTP/1.1 101 Up\r\n\r\n", "it refuses to open a tunnel (101)"},
        {"HTTP/1.1 302 Log in\r\n\r\n", "it refuses to open a tunnel (302)"},
        {"HTTP/1.1 503 No\r\n\r\n", "it could not connect (503)"},
        {"SSH-2.0\r\n", "it does not answer in HTTP"},
    };
    const struct upstream upstream = {0};

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct span reply = span_of(rows[i][0]), in;
        struct err e = {0};
        for (size_t len = 0; len < reply.len; len++) {
            in = span_head(reply, len);
            expect_number(rows[i][0], upstream_parse_reply(&upstream, &in, &e), -EAGAIN);
        }
        assert_int_equal(upstream_parse_reply(&upstream, &reply, &e) < 0, *rows[i][1] != '\0');
        assert_true(span_starts(span_of(e.msg), rows[i][1]) && !strchr(e.msg, '\033'));
    }
}

TEST(a_proxy_cannot_put_off_its_reply_for_ever) {
    SCOPED(buf) struct buf reply = BUF_INIT(MIB);
    struct err e;

    while (reply.len < HTTP1_HEAD_MAX) {
        buf_add_text(&reply, "HTTP/1.1 100 Wait\r\n\r\n");
    }
    struct span in = buf_span(&reply);
    assert_int_equal(upstream_parse_reply(&(struct upstream){0}, &in, &e), -EPROTO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_gives_the_proxy_and_its_credentials),
        cmocka_unit_test(a_bad_url_is_refused_without_showing_its_password),
        cmocka_unit_test(the_bypass_list_is_read_as_curl_reads_it),
        cmocka_unit_test(a_reply_is_judged_once_its_head_is_whole),
        cmocka_unit_test(a_proxy_cannot_put_off_its_reply_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
