/*
 * test_secret.c - secrets on their way to a server, and masked on their way back.
 */
#include "exchange_rig.h"

#include "gate/secret_mask.h"

/* Rows name only the members that matter to them. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define VALUE "s3cr3t-t0ken"
#define STARS "************"
#define PLAIN "Accept-Encoding: identity\r\n"

static const struct gate_spec spec = {
    .secret_count = 4,
    .secrets =
        {
            {"TOKEN", "hutch-1", VALUE, "example.com"},
            {"ODD", "hutch-12", "a/b+c \"d\"&e\\!", "example.com:80"},
            {"ELSEWHERE", "hutch-3", "not-for-here", "*.other.test"},
            {"SECURE", "hutch-4", "only-over-tls", "example.com:443"},
        },
};

TEST(secrets_are_bound_to_targets) {
    static const struct {
        const char *target;
        bool is_bound;
    } rows[] = {
        {"example.com:443", true}, {"example.com:8080", false}, {"www.example.com:443", false},
        {"a.other.test:80", true}, {"other.test:80", false},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct target target;

        assert_true(target_parse(span_of(rows[i].target), 0, &target));
        struct secrets *secrets = secrets_new(&spec, &target);
        expect_number(rows[i].target, secrets != NULL, rows[i].is_bound);
        secrets_free(secrets);
    }
}

#define SWAP(name, given, sent) \
    { name, {GET_WITH(given "\r\n")}, GET_WITH(sent "\r\n" PLAIN) }
#define BASIC "Authorization: Basic "

TEST(placeholders_are_swapped_in_field_values_alone) {
    static const struct script scripts[] = {
        SWAP("bearer", "Authorization: Bearer hutch-1", "Authorization: Bearer " VALUE),
        SWAP("many", "Cookie: a=hutch-1hutch-1; hutch-", "Cookie: a=" VALUE VALUE "; hutch-"),
        SWAP("the longest", "A: hutch-12", "A: a/b+c \"d\"&e\\!"),
        SWAP("other targets'", "A: hutch-3 hutch-4", "A: hutch-3 hutch-4"),
        SWAP("a name", "hutch-1: a", "hutch-1: a"),
        SWAP("password", BASIC "Z2l0Omh1dGNoLTE=", BASIC "Z2l0OnMzY3IzdC10MGtlbg=="),
        SWAP("user", "Authorization: basic  aHV0Y2gtMTo", BASIC "czNjcjN0LXQwa2VuOg=="),
        SWAP("already encoded", BASIC "hutch-1", BASIC VALUE),
        SWAP("someone else's", BASIC "dTpvdGhlcg", BASIC "dTpvdGhlcg"),
        {"URL, body and trailer",
         {"PUT /hutch-1 HTTP/1.1\r\n" HOST IN_CHUNKS "\r\n7\r\nhutch-1\r\n0\r\nA: hutch-1\r\n\r\n"},
         "PUT /hutch-1 HTTP/1.1\r\n" HOST IN_CHUNKS PLAIN
         "\r\n7\r\nhutch-1\r\n0\r\nA: hutch-1\r\n\r\n"},
        {"another host",
         {"GET / HTTP/1.1\r\nA: hutch-1\r\nHost: other.test\r\n\r\n"},
         .result = -EACCES},
    };
    PLAY_ALL(scripts, &spec)

    static const struct gate_spec in_host = {.secret_count = 1,
                                             .secrets = {{"A", "www", VALUE, "example.com"}}};
    rig_play(&(struct script){"Host",
                              {"GET / HTTP/1.1\r\nHost: www.example.com\r\n\r\n"},
                              "GET / HTTP/1.1\r\nHost: www.example.com\r\n" PLAIN "\r\n"},
             &in_host);
}

TEST(a_head_that_swapping_makes_too_large_is_refused) {
    static const char *const ways[][2] = {{"A: ", "hutch-1"}, {BASIC, "aHV0Y2gtMTp4"}};
    static char value[8 * KIB];
    struct gate_spec large = {.secret_count = 1, .secrets = {{"A", "hutch-1", value, "*"}}};

    memset(value, 'x', sizeof value - 1);
    for (size_t i = 0; i < COUNT(ways); i++) {
        SCOPED(rig) struct rig rig = {0};

        rig_init(&rig, 0, &large);
        rig_client(&rig, "GET / HTTP/1.0\r\n");
        rig_client(&rig, ways[i][0]);
        for (size_t n = 0; n < 17; n++) {
            rig_client(&rig, ways[i][1]);
        }
        rig_client(&rig, "\r\n\r\n");
        assert_int_equal(rig.result, -EMSGSIZE);
        assert_int_equal(rig.to_server.len, 0);
    }
}

TEST(an_echo_cannot_be_asked_for_in_disguise) {
    static const struct script scripts[] = {
        {"compressed or sliced",
         {GET_WITH("accept-encoding: gzip\r\nTE: gzip\r\nConnection: TE, Accept-Encoding\r\n"
                   "Range: bytes=0-3\r\nIf-Range: a\r\nAccept-Charset: utf-16\r\n"),
          OK_WITH("A: b\r\nAccept-Ranges: bytes\r\nC: d\r\n")},
         GET_WITH(PLAIN),
         OK_WITH("A: b\r\nC: d\r\n")},
        {"WebSocket",
         {GET_WITH(TO_WEBSOCKET "Sec-WebSocket-Extensions: permessage-deflate\r\n")},
         GET_WITH(TO_WEBSOCKET PLAIN)},
        {"TRACE", {"TRACE / HTTP/1.0\r\n\r\n"}, .result = -EPROTO},
        {"coded unasked",
         {GET, OK_WITH("Transfer-Encoding: gzip\r\n")},
         GET_WITH(PLAIN),
         NULL,
         -EPROTO},
    };
    PLAY_ALL(scripts, &spec)
}

#define MASK(name, sent, seen) \
    { name, {GET, sent}, GET_WITH(PLAIN), seen }
#define MASK_BODY(name, sent, seen) MASK(name, OK_WITH("") sent "\n", OK_WITH("") seen "\n")

TEST(echoes_are_masked) {
    static const struct script scripts[] = {
        MASK("head", "HTTP/1.1 103 " VALUE "\r\n" VALUE ": " VALUE "\r\n\r\n",
             "HTTP/1.1 103 " STARS "\r\n" STARS ": " STARS "\r\n\r\n"),
        MASK("counted", OK_WITH("Content-Length: 12\r\n") VALUE,
             OK_WITH("Content-Length: 12\r\n") STARS),
        MASK("chunks, extension and trailer",
             OK_WITH(IN_CHUNKS) "3\r\n=s3\r\n1;" VALUE "\r\nc\r\nA\nr3t-t0ken.\n0\r\nA: " VALUE
                                "\r\n\r\n",
             OK_WITH(IN_CHUNKS) "3\r\n=**\r\n1\r\n*\r\na\r\n*********.\r\n0\r\nA: " STARS
                                "\r\n\r\n"),
        MASK_BODY("after a false start", "s3cs3cr3t-" VALUE VALUE, "s3cs3cr3t-" STARS STARS),
        MASK_BODY("nearly", "s3cr3t-t0keN", "s3cr3t-t0keN"),
        MASK_BODY("another target's", "not-for-here", "not-for-here"),
        MASK_BODY("user of 1", "dTpzM2NyM3QtdDBrZW4=", "dT*****************="),
        MASK_BODY("user of 2", "bWU6czNjcjN0LXQwa2Vu", "bWU6****************"),
        MASK_BODY("user of 3", "Z2l0OnMzY3IzdC10MGtlbg==", "Z2l0O*****************=="),
        MASK_BODY("as the user", "czNjcjN0LXQwa2VuOng=", "****************Ong="),
        MASK_BODY("in a URL", "a%2Fb%2Bc%20%22d%22%26e%5C%21", STARS STARS "*****"),
        MASK_BODY("in lower case", "a%2fb%2bc%20%22d%22%26e%5c%21", STARS STARS "*****"),
        MASK_BODY("in a path", "a/b%2Bc%20%22d%22%26e%5C%21", STARS STARS "***"),
        MASK_BODY("in a form", "a%2Fb%2Bc+%22d%22%26e%5C%21", STARS STARS "***"),
        MASK_BODY("in JSON", "a/b+c \\\"d\\\"&e\\\\!", STARS "****"),
        MASK_BODY("in PHP's", "a\\/b+c \\\"d\\\"&e\\\\!", STARS "*****"),
        MASK_BODY("in Go's", "a/b+c \\\"d\\\"\\u0026e\\\\!", STARS "*********"),
    };
    PLAY_ALL(scripts, &spec)
}

TEST(the_proxys_login_is_masked) {
    SCOPED(rig) struct rig rig = {0};

    rig_init(&rig, TO_PROXY | WITH_PROXY_LOGIN, NULL);
    rig_client(&rig, GET);
    rig_server(&rig, OK_WITH("") "Basic%20" PROXY_TOKEN " corp:hunter2 corp\n");
    expect_text("error page", &rig.to_client, OK_WITH("") "Basic%20" STARS "**** " STARS " corp\n");
}

TEST(only_what_could_begin_a_secret_waits) {
    static const struct script scripts[] = {
        MASK("an event", OK_WITH(IN_CHUNKS) "a\r\ndata: s3\n\n\r\n", SAME),
        MASK("undecided", OK_WITH("") "a s3cr", OK_WITH("") "a "),
        MASK("decided", OK_WITH("") VALUE, OK_WITH("") STARS),
        MASK("the end of a length", OK_WITH("Content-Length: 4\r\n") "s3cr", SAME),
        MASK("the last chunk", OK_WITH(IN_CHUNKS) "2\r\ns3\r\n2\r\ncr\r\n0\r\n\r\n", SAME),
    };
    PLAY_ALL(scripts, &spec)

    SCOPED(rig) struct rig rig = {0};
    rig_init(&rig, 0, &spec);
    rig_client(&rig, GET);
    rig_server(&rig, OK_WITH("") "s3cr");
    exchange_server_ended(rig.exchange);
    expect_text("the server's end", &rig.to_client, OK_WITH("") "s3cr");
}

#define FRAMES(name, sent, seen) \
    { name, {GET_WITH(TO_WEBSOCKET), SWITCHING sent}, GET_WITH(TO_WEBSOCKET PLAIN), SWITCHING seen }
#define TIMES_16(text) \
    text text text text text text text text text text text text text text text text

TEST(echoes_are_masked_after_a_switch) {
    static const struct script scripts[] = {
        FRAMES("a message", "\201\014" VALUE, "\201\014" STARS),
        FRAMES("its end does not wait", "\201\002s3", "\201\002s3"),
        FRAMES("nor a long one's", "\202\176\001\001" TIMES_16("...." VALUE) "s",
               "\202\176\001\001" TIMES_16("...." STARS) "s"),
        FRAMES("fragments around a ping", "\001\004s3cr\211\014" VALUE "\200\0103t-t0ken",
               "\001\004****\211\014" STARS "\200\010********"),
        FRAMES("partly in a ping, which is a limit", "\001\004s3cr\211\0103t-t0ken\200\001.",
               "\001\004s3cr\211\0103t-t0ken\200\001."),
        FRAMES("across messages", "\201\002s3\201\012cr3t-t0ken", "\201\002s3\201\012**********"),
        FRAMES("no frames at all", VALUE "\n" VALUE, STARS "\n" STARS),
        {"another protocol",
         {GET_WITH("Upgrade: tcp\r\n"), "HTTP/1.1 101 Go\r\nUpgrade: tcp\r\n\r\n\201" VALUE},
         GET_WITH("Upgrade: tcp\r\n" PLAIN),
         "HTTP/1.1 101 Go\r\nUpgrade: tcp\r\n\r\n\201" STARS},
    };
    PLAY_ALL(scripts, &spec)
}

static void add_frame(struct buf *out, uint8_t first, struct span payload) {
    buf_printf(out, "%c%c%.*s", first, (int)payload.len, SPAN_ARG(payload));
}

/* Two fragments, with a ping and a pong between them. */
static void add_interrupted(struct buf *out, struct span text, size_t cut, const char *ping) {
    add_frame(out, 0x01, span_head(text, cut));
    add_frame(out, 0x89, span_of(ping));
    add_frame(out, 0x8a, span_of(""));
    add_frame(out, 0x80, span_after(text, cut));
}

TEST(control_frames_uncover_no_secret_wherever_a_message_is_cut) {
    static const char *const pings[] = {"", "x", "s3c", "t0ken"};

    for (size_t i = 0; i < COUNT(pings) * sizeof VALUE; i++) {
        SCOPED(buf) struct buf sent = BUF_INIT(KIB), seen = BUF_INIT(KIB);
        SCOPED(rig) struct rig rig = {0};

        add_interrupted(&sent, span_of(VALUE), i / COUNT(pings), pings[i % COUNT(pings)]);
        buf_add_text(&seen, SWITCHING);
        add_interrupted(&seen, span_of(STARS), i / COUNT(pings), pings[i % COUNT(pings)]);

        rig_init(&rig, 0, &spec);
        rig_client(&rig, GET_WITH(TO_WEBSOCKET));
        rig_server(&rig, SWITCHING);
        rig_send(&rig, &rig.from_server, buf_span(&sent), 1);
        expect_bytes("frames", buf_span(&rig.to_client), buf_span(&seen));
    }
}

TEST(endless_framing_neither_piles_up_nor_uncovers) {
    SCOPED(buf) struct buf out = BUF_INIT(MIB);
    SCOPED(mask) struct mask mask = {0};
    struct matcher *matcher = matcher_new();

    matcher_add(matcher, span_of(VALUE));
    matcher_finish(matcher);
    mask_init(&mask, matcher, (struct sink){rig_collect, &out});
    mask_write(&mask, span_of("s3cr3t"));
    for (size_t i = 0; i < 100000; i++) {
        mask_write_framing(&mask, span_of("|"));
    }
    assert_int_equal(out.len, 100006);
    mask_write(&mask, span_of("-t0ken."));
    assert_true(span_starts(buf_span(&out), "******|") && span_ends(buf_span(&out), "|******."));
    matcher_free(matcher);
}

TEST(errors_quote_no_response) {
    static const char *const responses[] = {
        VALUE "\r\n",
        OK_WITH("Content-Length: " VALUE "\r\n"),
        OK_WITH("Transfer-Encoding: " VALUE "\r\n"),
        OK_WITH(IN_CHUNKS) VALUE "\r\n",
        OK_WITH(IN_CHUNKS) "3\r\n" VALUE "\r\n",
    };
    for (size_t i = 0; i < COUNT(responses); i++) {
        SCOPED(rig) struct rig rig = {0};

        rig_init(&rig, 0, &spec);
        rig_client(&rig, GET);
        rig_server(&rig, responses[i]);
        expect_number(responses[i], rig.result, -EPROTO);
        assert_null(strstr(rig.e.msg, "t0ken"));
        assert_null(strstr(buf_text(&rig.to_client), "s3c"));
    }
}

static size_t pick(unsigned *seed, size_t most) {
    return 1 + (size_t)rand_r(seed) / 8 % most;
}

/* From few letters, so that secrets overlap each other and themselves. No head holds these. */
static void make_text(unsigned *seed, char *text, size_t len) {
    for (size_t i = 0; i < len; i++) {
        text[i] = "~~~_!"[pick(seed, 5) - 1];
    }
    text[len] = '\0';
}

static void mask_naively(const struct gate_spec *secrets, const char *text, char *out) {
    memcpy(out, text, strlen(text) + 1);
    for (size_t i = 0; i < secrets->secret_count; i++) {
        const char *value = secrets->secrets[i].value;

        for (const char *at = text; (at = strstr(at, value)); at++) {
            memset(out + (at - text), '*', strlen(value));
        }
    }
}

static void add_in_chunks(struct buf *out, const char *text, unsigned seed) {
    buf_add_text(out, OK_WITH(IN_CHUNKS));
    for (struct span rest = span_of(text); rest.len > 0;) {
        struct span chunk = span_shift(&rest, pick(&seed, pick(&seed, 40)));
        buf_printf(out, "%zx\r\n%.*s\r\n", chunk.len, SPAN_ARG(chunk));
    }
    buf_add_text(out, "0\r\n\r\n");
}

TEST(masking_is_the_same_however_a_body_is_cut) {
    for (unsigned round = 0, seed = 1; round < 3000; round++) {
        SCOPED(buf) struct buf sent = BUF_INIT(4 * KIB), wanted = BUF_INIT(4 * KIB);
        SCOPED(rig) struct rig rig = {0};
        struct gate_spec random = {.secret_count = (uint32_t)pick(&seed, 3)};
        char values[3][12], body[200], masked[sizeof body];

        for (size_t i = 0; i < random.secret_count; i++) {
            make_text(&seed, values[i], pick(&seed, sizeof values[i] - 1));
            random.secrets[i] = (struct secret_spec){"A", "hutch-1", values[i], "example.com"};
        }
        make_text(&seed, body, pick(&seed, sizeof body - 1));
        mask_naively(&random, body, masked);
        add_in_chunks(&sent, body, seed);
        add_in_chunks(&wanted, masked, seed);

        rig_init(&rig, 0, &random);
        rig_client(&rig, GET);
        for (struct span rest = buf_span(&sent); rest.len > 0;) {
            rig_send(&rig, &rig.from_server, span_shift(&rest, pick(&seed, 60)), SIZE_MAX);
        }
        expect_text(body, &rig.to_client, buf_text(&wanted));
    }
}

TEST(connections_share_a_matcher_if_they_have_the_same_to_hide) {
    static const char login[] = "Basic " PROXY_TOKEN;
    struct secrets *here = secrets_new(&spec, &(struct target){.host = "example.com", .port = 80});
    struct secrets *a = secrets_new(&spec, &(struct target){.host = "a.other.test", .port = 80});
    struct secrets *b = secrets_new(&spec, &(struct target){.host = "b.other.test", .port = 443});
    SCOPED(matchers) struct matchers matchers = {0};
    const struct matcher *first = matchers_get(&matchers, a, NULL);

    assert_ptr_not_equal(matchers_get(&matchers, here, NULL), first);
    assert_ptr_not_equal(matchers_get(&matchers, a, login), first);
    assert_ptr_equal(matchers_get(&matchers, b, NULL), first);
    assert_null(matchers_get(&matchers, NULL, NULL));
    secrets_free(here);
    secrets_free(a);
    secrets_free(b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_bound_to_targets),
        cmocka_unit_test(placeholders_are_swapped_in_field_values_alone),
        cmocka_unit_test(a_head_that_swapping_makes_too_large_is_refused),
        cmocka_unit_test(an_echo_cannot_be_asked_for_in_disguise),
        cmocka_unit_test(echoes_are_masked),
        cmocka_unit_test(the_proxys_login_is_masked),
        cmocka_unit_test(only_what_could_begin_a_secret_waits),
        cmocka_unit_test(echoes_are_masked_after_a_switch),
        cmocka_unit_test(control_frames_uncover_no_secret_wherever_a_message_is_cut),
        cmocka_unit_test(endless_framing_neither_piles_up_nor_uncovers),
        cmocka_unit_test(errors_quote_no_response),
        cmocka_unit_test(masking_is_the_same_however_a_body_is_cut),
        cmocka_unit_test(connections_share_a_matcher_if_they_have_the_same_to_hide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
