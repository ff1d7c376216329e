/*
 * test_exchange.c - following the requests and responses of a connection that has no secrets.
 */
#include "exchange_rig.h"

#include "base/http1.h"
#include "core/mem.h"

/* Rows name only the members that matter to them. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define STRAY "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
#define HEAD "HEAD / HTTP/1.1\r\n" HOST "\r\n"
#define GET_URL(url) "GET " url " HTTP/1.1\r\n" HOST "\r\n"

TEST(ordinary_requests_pass) {
    static const struct script scripts[] = {
        {"twice", {GET, OK, GET, OK}, SAME, SAME},
        {"1.0 without Host", {"GET / HTTP/1.0\r\n\r\n"}, SAME},
        {"another spelling", {"GET / HTTP/1.1\r\nhOST: Example.COM.:8080\r\n\r\n"}, SAME},
        {"IPv6", {"GET / HTTP/1.1\r\nHost: [::1]:80\r\n\r\n"}, SAME},
        {"the whole server", {"OPTIONS * HTTP/1.1\r\n" HOST "\r\n"}, SAME},
        {"UTF-8", {"M-SEARCH /\xc3\xa9 HTTP/1.1\r\n" HOST "A: \xc3\xa9\tb\r\n\r\n"}, SAME},
        {"a body is not a request", {POST_WITH("Content-Length: 36\r\n") STRAY GET}, SAME},
        {"chunks", {POST_WITH(IN_CHUNKS) "24\r\n" STRAY "\r\n0\r\nSum: 1\r\n\r\n" GET}, SAME},
        {"empty lines between", {"\r\n" GET "\r\n\r\n" GET}, GET GET},
        {"white space", {GET_WITH("A:b\r\nC: \t d \r\n")}, GET_WITH("A: b\r\nC: d\r\n")},
        {"a length that looks octal",
         {POST_WITH("Content-Length: 010\r\n")},
         POST_WITH("Content-Length: 10\r\n")},
        {"chunks in one spelling",
         {POST_WITH("Transfer-Encoding:\tChunked\r\n") "00A;x=\"y\"\r\n0123456789\r\n00\r\n\r\n"},
         POST_WITH(IN_CHUNKS) "a\r\n0123456789\r\n0\r\n\r\n"},
        {"fields for a proxy",
         {POST_WITH("proxy-authorization: a\r\nConnection: Proxy-Connection, close\r\n"
                    "Proxy-Connection: b\r\n" IN_CHUNKS) "0\r\nProxy-A: b\r\n\r\n"},
         POST_WITH("Connection: close\r\n" IN_CHUNKS) "0\r\n\r\n"},
        {"ranges and compression", {GET_WITH("Range: bytes=1-\r\nAccept-Encoding: br\r\n")}, SAME},
    };
    PLAY_ALL(scripts, NULL)
}

TEST(every_request_must_name_the_host) {
    static const struct script scripts[] = {
        {"the first", {STRAY}, .result = -EACCES},
        {"a later one", {GET, OK, STRAY}, GET, SAME, -EACCES},
        {"refused only in its turn", {GET STRAY}, GET, NULL, EXCHANGE_WAITS},
        {"and then refused", {GET STRAY GET, OK}, GET, SAME, -EACCES},
        {"in 1.0", {"GET / HTTP/1.0\r\nHost: other.test\r\n\r\n"}, .result = -EACCES},
        {"in the URL", {GET_URL("http://other.test/")}, .result = -EACCES},
        {"beside a good URL",
         {"GET http://example.com/ HTTP/1.1\r\nHost: other.test\r\n\r\n"},
         .result = -EACCES,
         .flags = FROM_PROXY_CLIENT},
    };
    PLAY_ALL(scripts, NULL)
}

TEST(ambiguous_heads_are_refused) {
    static const char *const heads[] = {
        "GET / HTTP/1.1\r\n\r\n",
        GET_WITH(HOST),
        "GET / HTTP/1.1\r\nHost:\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: example.com, other.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: example.com:80@other.test\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: example.com\v\r\n\r\n",
        GET_WITH("Host : other.test\r\n"),
        GET_WITH(" Host: other.test\r\n"),
        GET_WITH("A: b\r\n\tc\r\n"),
        GET_WITH("A: b\rHost: other.test\r\n"),
        GET_WITH("A: b\nC: d\r\n"),
        GET_WITH("A: b\r\r\n"),
        GET_WITH("A: \x7f\r\n"),
        GET_WITH("Nothing\r\n"),
        GET_WITH(": a\r\n"),
        GET_WITH("Ho\xc5\xbft: other.test\r\n"),
        GET_WITH("Connection: close, host\r\n"),
        "GET / HTTP/1.1\n" HOST "\r\n",
        "GET / HTTP/1.1\r\n" HOST "\n",
        "GET  / HTTP/1.1\r\n",
        "GET /a\tb HTTP/1.1\r\n",
        "GET /a\rb HTTP/1.1\r\n",
        "GET / HTTP/1.1 \r\n",
        "GET / HTTP/1.10\r\n",
        "GET / HTTP/1.1HTTP/1.0\r\n",
        "GET /\r\n",
        "PRI * HTTP/2.0\r\n",
        GET_URL("*"),
        GET_URL("@other.test/"),
        GET_URL("other.test:80"),
        GET_URL("ftp://example.com/"),
        GET_URL("http:///"),
        GET_URL("http:/example.com/"),
        GET_URL("http://other.test@example.com/"),
        GET_URL("http://example.com\\.other.test/"),
        GET_URL("http://example.com#.other.test/"),
        "CONNECT example.com:80 HTTP/1.1\r\n" HOST "\r\n",
        "connect / HTTP/1.1\r\n" HOST "\r\n",
        POST_WITH("Content-Length: 1\r\n" IN_CHUNKS),
        POST_WITH("Content-Length: 1\r\nContent-Length: 1\r\n"),
        POST_WITH("Content-Length: 1, 1\r\n"),
        POST_WITH("Content-Length: +1\r\n"),
        POST_WITH("Content-Length: 0x1\r\n"),
        POST_WITH("Content-Length:\r\n"),
        POST_WITH("Content-Length: 9223372036854775808\r\n"),
        POST_WITH("Content_Length: 1\r\n"),
        POST_WITH("Content-Length: 1\r\nConnection: Content-Length\r\n"),
        POST_WITH(IN_CHUNKS IN_CHUNKS),
        POST_WITH("Transfer-Encoding: gzip, chunked\r\n"),
        POST_WITH("Transfer-Encoding: identity\r\n"),
        POST_WITH("Transfer-Encoding:\r\n"),
        POST_WITH("Transfer_Encoding: chunked\r\n"),
        "POST / HTTP/1.0\r\n" IN_CHUNKS "\r\n",
    };
    for (size_t i = 0; i < COUNT(heads); i++) {
        rig_play(&(struct script){heads[i], {heads[i]}, .result = -EPROTO}, NULL);
    }
}

TEST(ambiguous_chunks_are_refused) {
    static const struct {
        const char *sent, *passed;
    } rows[] = {
        {"1\na", ""},
        {"1;a\rb\r\n", ""},
        {" 1\r\n", ""},
        {"0x1\r\n", ""},
        {"\r\n", ""},
        {"8000000000000000\r\n", ""},
        {"1\r\nab\r\n", "1\r\na\r\n"},
        {"1\r\na\n", "1\r\na\r\n"},
        {"0\r\n\n", ""},
        {"0\r\n" STRAY, ""},
        {"0\r\nHost: other.test\r\n\r\n", ""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(mem) char *passed = xasprintf(POST_WITH(IN_CHUNKS) "%s", rows[i].passed);
        rig_play(
            &(struct script){
                rows[i].sent, {POST_WITH(IN_CHUNKS), "", rows[i].sent}, passed, NULL, -EPROTO},
            NULL);
    }
}

TEST(urls_take_the_form_that_the_server_wants) {
    static const struct script scripts[] = {
        {"to a path",
         {GET_URL("HTTP://example.com:80/a?b")},
         GET_URL("/a?b"),
         .flags = FROM_PROXY_CLIENT},
        {"no path", {GET_URL("http://example.com?a/b")}, GET_URL("/?a/b")},
        {"inside TLS", {GET_URL("https://example.com")}, GET},
        {"no Host", {"GET http://example.com/ HTTP/1.0\r\n\r\n"}, "GET / HTTP/1.0\r\n" HOST "\r\n"},
        {"to a URL", {GET_URL("//a")}, GET_URL("http://example.com//a"), .flags = TO_PROXY},
        {"always the target's",
         {GET_URL("http://www.example.com:22/")},
         GET_URL("http://example.com/"),
         .flags = TO_PROXY},
        {"the whole server",
         {"OPTIONS * HTTP/1.0\r\n\r\n"},
         "OPTIONS http://example.com HTTP/1.0\r\n\r\n",
         .flags = TO_PROXY},
        {"our login, not the client's",
         {GET_WITH("Proxy-Authorization: a\r\n")},
         "GET http://example.com/ HTTP/1.1\r\n" HOST "Proxy-Authorization: Basic " PROXY_TOKEN
         "\r\n\r\n",
         .flags = TO_PROXY | WITH_PROXY_LOGIN},
        {"no login for a server", {GET}, SAME, .flags = WITH_PROXY_LOGIN},
        {"no https in the clear",
         {GET_URL("https://example.com:80/")},
         .result = EXCHANGE_ELSEWHERE,
         .flags = FROM_PROXY_CLIENT},
    };
    PLAY_ALL(scripts, NULL)
}

TEST(a_request_for_another_target_is_left_whole) {
    static const char *const others[] = {
        GET_URL("http://other.test/"),
        GET_URL("http://example.com:81/"),
        "CONNECT example.com:80 HTTP/1.1\r\n\r\n",
    };
    for (size_t i = 0; i < COUNT(others); i++) {
        SCOPED(rig) struct rig rig = {0};

        rig_init(&rig, FROM_PROXY_CLIENT, NULL);
        rig_client(&rig, GET_URL("http://example.com/"));
        rig_client(&rig, others[i]);
        rig_server(&rig, OK_WITH("Content-Length: 2\r\n") "h");
        expect_number(others[i], rig.result, EXCHANGE_WAITS);
        rig_server(&rig, "i");
        expect_number(others[i], rig.result, EXCHANGE_ELSEWHERE);
        expect_text(others[i], &rig.from_client, others[i]);
        expect_text(others[i], &rig.to_server, GET);
    }
}

/* The request behind it is refused just when the response is over. */
TEST(the_end_of_a_response_is_found) {
    static const struct {
        const char *request, *response;
        bool ends;
    } rows[] = {
        {HEAD, OK_WITH("Content-Length: 5\r\n"), true},
        {HEAD, "HTTP/1.1 103 Early Hints\r\n\r\n" OK_WITH(IN_CHUNKS), true},
        {GET HEAD GET, OK OK_WITH("Content-Length: 5\r\n") OK, true},
        {GET, "HTTP/1.1 100 Continue\r\n\r\n", false},
        {GET, "HTTP/1.1 204\r\n\r\n", true},
        {GET, "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", true},
        {GET, OK_WITH(IN_CHUNKS) "2 ;a\r\nhi\r\n0\r\nSum: 1\r\n\r\n", true},
        {GET, OK_WITH("Content-Length: 99\r\n" IN_CHUNKS) "0\r\n\r\n", true},
        {GET, OK_WITH("Transfer-Encoding: gzip,\r\n chunked\r\n") "0\r\n\r\n", true},
        {GET, OK_WITH("Transfer-Encoding: chunked, gzip\r\n") "0\r\n\r\n", false},
        {GET, OK_WITH("Transfer-Encoding: identity\r\nContent-Length: 0\r\n"), true},
        {GET, OK_WITH("Content-Length: 1, 1\r\nContent-Length : 1\r\n") "a", true},
        {GET, OK_WITH("A: b\r\n Content-Length: 0\r\n"), false},
        {GET, "HTTP/1.0  200 \xe9\nnonsense\nContent-Length: 1\n\na", true},
        {GET, OK_WITH("") OK, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        rig_play(
            &(struct script){rows[i].response, {rows[i].request, rows[i].response}, SAME, SAME},
            NULL);

        SCOPED(rig) struct rig rig = {0};
        rig_init(&rig, 0, NULL);
        rig_client(&rig, rows[i].request);
        rig_client(&rig, STRAY);
        rig_send(&rig, &rig.from_server, span_of(rows[i].response), 1);
        expect_number(rows[i].response, rig.result, rows[i].ends ? -EACCES : EXCHANGE_WAITS);
        expect_text(rows[i].response, &rig.to_client, rows[i].response);
    }
}

TEST(responses_out_of_the_ordinary) {
    static const struct script scripts[] = {
        {"continue",
         {POST_WITH("Expect: 100-continue\r\nContent-Length: 1\r\n"),
          "HTTP/1.1 100 Continue\r\n\r\n", "a", OK},
         SAME,
         SAME},
        {"early",
         {POST_WITH("Content-Length: 2\r\n") "a", OK, "b" STRAY},
         POST_WITH("Content-Length: 2\r\n") "ab",
         SAME,
         -EACCES},
        {"an empty line too many", {GET GET, OK "\r\n" OK}, SAME, OK OK},
        {"a complaint unasked", {GET, OK "HTTP/1.1 408 Timeout\r\n\r\n"}, SAME, SAME},
        {"one answer too many", {GET, OK OK}, SAME, OK, -EPROTO},
        {"two lengths", {GET, OK_WITH("Content-Length: 0, 1\r\n")}, SAME, NULL, -EPROTO},
        {"not HTTP", {GET, "220 ready\r\n"}, SAME, NULL, -EPROTO},
    };
    PLAY_ALL(scripts, NULL)
}

TEST(only_an_agreed_switch_ends_the_checks) {
#define UPGRADE GET_WITH(TO_WEBSOCKET)
    static const struct script scripts[] = {
        {"agreed", {UPGRADE "\r\nearly", SWITCHING "a", STRAY, "b"}, SAME, SAME},
        {"behind another request", {GET UPGRADE STRAY, OK SWITCHING}, SAME, SAME},
        {"with a body", {POST_WITH(TO_WEBSOCKET IN_CHUNKS), SWITCHING, "0\r\n\r\nraw"}, SAME, SAME},
        {"not yet answered", {UPGRADE GET}, UPGRADE, NULL, EXCHANGE_WAITS},
        {"declined", {UPGRADE STRAY, OK}, UPGRADE, SAME, -EACCES},
        {"declined, then switched", {UPGRADE GET, OK, "", SWITCHING}, SAME, OK, -EPROTO},
        {"never asked for", {GET, SWITCHING}, SAME, NULL, -EPROTO},
        {"for the wrong request", {GET UPGRADE, SWITCHING}, SAME, NULL, -EPROTO},
        {"to nothing", {UPGRADE, "HTTP/1.1 101 Hm\r\n\r\n"}, SAME, NULL, -EPROTO},
        {"h2c",
         {GET_WITH("Connection: Upgrade, HTTP2-Settings\r\nUpgrade: websocket, H2C\r\n"
                   "HTTP2-Settings: AA\r\n"),
          SWITCHING},
         GET,
         NULL,
         -EPROTO},
        {"TLS", {GET_WITH("Upgrade: TLS/1.2\r\n")}, GET},
        {"in 1.0", {"GET / HTTP/1.0\r\n" TO_WEBSOCKET "\r\n"}, "GET / HTTP/1.0\r\n\r\n"},
    };
    PLAY_ALL(scripts, NULL)
}

TEST(pipelining_is_bounded) {
    SCOPED(rig) struct rig rig = {0};

    rig_init(&rig, 0, NULL);
    for (size_t i = 0; i < 70; i++) {
        rig_client(&rig, HEAD);
    }
    for (size_t answered = 0; answered < 70; answered++) {
        assert_int_equal(rig.to_server.len, MIN(64 + answered, 70) * strlen(HEAD));
        assert_int_equal(rig.result, answered < 6 ? EXCHANGE_WAITS : 0);
        assert_false(exchange_is_idle(rig.exchange));
        rig_server(&rig, OK_WITH("Content-Length: 5\r\n"));
    }
    assert_true(exchange_is_idle(rig.exchange));
}

TEST(sizes_are_bounded) {
    static const struct {
        const char *name, *start, *repeated;
        size_t count;
        const char *end;
        int result;
    } rows[] = {
        {"most fields", "GET / HTTP/1.0\r\n", "A: b\r\n", HTTP1_REQUEST_FIELDS_MAX, "\r\n", 0},
        {"more", "GET / HTTP/1.0\r\n", "A: b\r\n", HTTP1_REQUEST_FIELDS_MAX + 1, "", -EMSGSIZE},
        {"largest head", "GET /", "a", HTTP1_HEAD_MAX - 18, " HTTP/1.0\r\n\r\n", 0},
        {"larger", "GET /", "a", HTTP1_HEAD_MAX - 17, " HTTP/1.0\r\n\r\n", -EMSGSIZE},
        {"endless line", "", "a", HTTP1_HEAD_MAX, "", -EMSGSIZE},
        {"endless extension", POST_WITH(IN_CHUNKS) "1;", "a", 4 * KIB, "", -EMSGSIZE},
        {"endless trailer", POST_WITH(IN_CHUNKS) "0\r\nA: ", "a", HTTP1_HEAD_MAX, "", -EMSGSIZE},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(rig) struct rig rig = {0};

        rig_init(&rig, 0, NULL);
        rig_client(&rig, rows[i].start);
        for (size_t n = 0; n < rows[i].count; n++) {
            buf_add_text(&rig.from_client, rows[i].repeated);
        }
        buf_add_text(&rig.from_client, rows[i].end);
        rig_offer(&rig, &rig.from_client);
        expect_number(rows[i].name, rig.result, rows[i].result);
        assert_true(rig.result < 0 || rig.from_client.len == 0);
    }
}

TEST(the_state_is_told) {
    static const struct {
        const char *name, *response;
        bool server_ends, is_between, is_idle;
    } rows[] = {
        {"half a head", "HTTP/1.1 200", true, true, false},
        {"interim", "HTTP/1.1 100 Continue\r\n\r\n", false, true, false},
        {"cut short", OK_WITH("Content-Length: 2\r\n") "h", true, false, false},
        {"whole", OK, false, true, true},
        {"until close", OK_WITH("") "hi", false, false, false},
        {"closed", OK_WITH("") "hi", true, false, true},
        {"switched", SWITCHING, false, false, false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(rig) struct rig rig = {0};

        rig_init(&rig, 0, NULL);
        rig_client(&rig, UPGRADE);
        rig_server(&rig, rows[i].response);
        if (rows[i].server_ends) {
            exchange_server_ended(rig.exchange);
        }
        expect_number(rows[i].name, exchange_is_between_responses(rig.exchange),
                      rows[i].is_between);
        expect_number(rows[i].name, exchange_is_idle(rig.exchange), rows[i].is_idle);
    }
}

static void remember(void *last, struct span bytes) {
    *(struct span *)last = bytes;
}

TEST(bodies_are_not_copied) {
    struct span request = span_of(POST_WITH("Content-Length: 4\r\n") "ping"), in = request, last;
    struct span response = span_of(OK_WITH(IN_CHUNKS) "1\r\na\r\n2\r\nb");
    struct sink sink = {remember, &last};
    struct err e;
    struct exchange *exchange = exchange_new(&(struct exchange_config){
        .to_server = sink, .to_client = sink, .accepts_host = rig_accepts});

    assert_int_equal(exchange_from_client(exchange, &in, &e), 0);
    assert_ptr_equal(last.ptr, strstr(request.ptr, "ping"));
    in = response;
    assert_int_equal(exchange_from_server(exchange, &in, &e), 0);
    assert_ptr_equal(last.ptr, response.ptr + strlen(OK_WITH(IN_CHUNKS)));
    exchange_free(exchange);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_requests_pass),
        cmocka_unit_test(every_request_must_name_the_host),
        cmocka_unit_test(ambiguous_heads_are_refused),
        cmocka_unit_test(ambiguous_chunks_are_refused),
        cmocka_unit_test(urls_take_the_form_that_the_server_wants),
        cmocka_unit_test(a_request_for_another_target_is_left_whole),
        cmocka_unit_test(the_end_of_a_response_is_found),
        cmocka_unit_test(responses_out_of_the_ordinary),
        cmocka_unit_test(only_an_agreed_switch_ends_the_checks),
        cmocka_unit_test(pipelining_is_bounded),
        cmocka_unit_test(sizes_are_bounded),
        cmocka_unit_test(the_state_is_told),
        cmocka_unit_test(bodies_are_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
