#include "unit.h"

#include <sys/mman.h>

#include "core/fd.h"
#include "gate/backlog.h"
#include "gate/inspection.h"

#define SECRET "the-real-value"
#define REQUEST(host, field) "GET / HTTP/1.1\r\nHost: " host "\r\n" field "\r\n"
#define WITH_KEY "Key: placeholder\r\n"

/* The world signs for servers, and the gate believes it; the client believes the gate. */
static struct authority *world, *gate, *client;

static const struct gate_spec plain_spec;
static const struct gate_spec secret_spec = {
    .secret_count = 2,
    .secrets = {{"KEY", "placeholder", SECRET, "a.test:*"},
                {"KEY", "placeholder", SECRET, "203.0.113.1"}}};

struct rig {
    struct greeting greeting;
    struct policy policy;
    struct matchers matchers;
    struct inspection *inspection;
    struct buf from_client, backlog, to_server, from_server, to_client;
    struct seal *client, *server;
    struct buf client_got, server_got;
    struct err e;
};

static void add_to(void *buffer, struct span bytes) {
    buf_add(buffer, bytes);
}

static struct target target_of(const char *text) {
    struct target target;

    assert_true(target_parse(span_of(text), 443, &target));
    return target;
}

static void rig_init(struct rig *rig, struct greeting greeting, const struct gate_spec *spec) {
    const struct buf empty = BUF_INIT(MIB);

    *rig = (struct rig){.greeting = greeting,
                        .from_client = empty,
                        .backlog = empty,
                        .to_server = empty,
                        .from_server = empty,
                        .to_client = empty,
                        .client_got = empty,
                        .server_got = empty};
    rig->inspection =
        inspection_new(&(struct inspection_config){.greeting = &rig->greeting,
                                                   .policy = &rig->policy,
                                                   .spec = spec,
                                                   .authority = gate,
                                                   .matchers = &rig->matchers,
                                                   .to_server = {add_to, &rig->to_server},
                                                   .to_client = {add_to, &rig->to_client}});
}

static void rig_drop(struct rig *rig) {
    buf_drop(&rig->from_client);
    buf_drop(&rig->backlog);
    buf_drop(&rig->to_server);
    buf_drop(&rig->from_server);
    buf_drop(&rig->to_client);
    buf_drop(&rig->client_got);
    buf_drop(&rig->server_got);
    inspection_free(rig->inspection);
    matchers_drop(&rig->matchers);
    seal_free(rig->client);
    seal_free(rig->server);
}

static struct greeting tunnel_to(const char *target) {
    return (struct greeting){.dialect = DIALECT_CONNECT, .target = target_of(target)};
}

static int offer(struct rig *rig, struct span bytes, size_t step) {
    int r;

    do {
        struct span in = backlog_with(&rig->backlog, span_shift(&bytes, step));
        r = inspection_from_client(rig->inspection, &in, &rig->e);
        backlog_keep(&rig->backlog, in);
    } while (r >= 0 && bytes.len > 0);
    return r;
}

static void start_client(struct rig *rig, const char *name) {
    struct target target = target_of(name);

    assert_int_equal(seal_connect(client, &target, (struct sink){add_to, &rig->from_client},
                                  &rig->client, &rig->e),
                     0);
}

static void start_server(struct rig *rig, const char *name) {
    struct target target = target_of(name);

    assert_int_equal(seal_accept(world, &target, (struct sink){add_to, &rig->from_server},
                                 &rig->server, &rig->e),
                     0);
}

static struct span take_all(struct buf *buffer) {
    struct span all = buf_span(buffer);

    buf_consume(buffer, all.len);
    return all;
}

/* Passes records about for long enough to finish two handshakes. Returns the first failure. */
static int pump(struct rig *rig) {
    struct err ignored;
    int r = 0;

    for (size_t i = 0; i < 8 && r >= 0; i++) {
        r = offer(rig, take_all(&rig->from_client), 7);
        seal_receive(rig->server, take_all(&rig->to_server), &rig->server_got, &ignored);
        if (r >= 0 && rig->from_server.len > 0) {
            r = inspection_from_server(rig->inspection, take_all(&rig->from_server), &rig->e);
        }
        if (rig->client) {
            seal_receive(rig->client, take_all(&rig->to_client), &rig->client_got, &ignored);
        }
    }
    return MIN(r, 0);
}

TEST(no_request_for_another_host_gets_through_however_it_is_cut_or_dressed) {
    static const char *const rows[] = {
        REQUEST("b.test", ""),
        "\r\n" REQUEST("b.test", ""),
        "BREW / HTTP/1.1\r\nHost: b.test\r\n\r\n",
        "get\t/\thttp/1.1\r\nHost: b.test\r\n\r\n",
        "GET http://b.test/\r\n",
        "GET /\r\nHost: b.test\r\n\r\n",
        "OPTIONS * RTSP/1.0\r\nHost: b.test\r\n\r\n",
        "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nb.test",
        "\x15\3\1 a warning, and then b.test",
    };
    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        SCOPED(rig) struct rig rig = {0};
        rig_init(&rig, tunnel_to("a.test:80"), &plain_spec);
        expect_number(rows[i / 2], offer(&rig, span_of(rows[i / 2]), i % 2 ? 1 : SIZE_MAX) < 0,
                      true);
        expect_number(rows[i / 2], strstr(buf_text(&rig.to_server), "b.test") != NULL, false);
    }
}

TEST(honest_clients_pass_unchanged_and_without_waiting) {
    static const char *const rows[] = {REQUEST("a.test", ""), "PING", "hello there",
                                       "SSH-2.0-x\r\n", "\xff\x16\3"};

    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        SCOPED(rig) struct rig rig = {0};
        rig_init(&rig, tunnel_to("a.test:80"), &plain_spec);
        expect_number(rows[i / 2], offer(&rig, span_of(rows[i / 2]), i % 2 ? 1 : SIZE_MAX), 0);
        expect_text(rows[i / 2], &rig.to_server, rows[i / 2]);
    }
}

TEST(a_hello_goes_on_whole_or_not_at_all) {
    static const struct {
        const char *name;
        int want;
    } rows[] = {{"a.test", 0}, {"203.0.113.1", 0} /* no name is sent */, {"b.test", -EACCES}};

    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        SCOPED(rig) struct rig rig = {0};
        rig_init(&rig, tunnel_to("a.test"), &plain_spec);
        start_client(&rig, rows[i / 2].name);
        struct span hello = buf_span(&rig.from_client);
        expect_number(rows[i / 2].name, offer(&rig, hello, i % 2 ? 1 : SIZE_MAX), rows[i / 2].want);
        expect_bytes(rows[i / 2].name, buf_span(&rig.to_server),
                     rows[i / 2].want ? span_of("") : hello);
    }
}

TEST(a_secret_goes_out_under_tls_and_comes_back_masked) {
    SCOPED(rig) struct rig rig = {0};

    rig_init(&rig, tunnel_to("a.test"), &secret_spec);
    start_client(&rig, "a.test");
    start_server(&rig, "a.test");
    assert_int_equal(pump(&rig), 0);
    seal_send(rig.client, span_of(REQUEST("a.test", WITH_KEY)));
    assert_int_equal(pump(&rig), 0);
    assert_non_null(strstr(buf_text(&rig.server_got), "Key: " SECRET "\r\n"));
    seal_send(rig.server, span_of("HTTP/1.1 200 OK\r\n\r\n<" SECRET ">"));
    seal_close(rig.server);
    assert_int_equal(inspection_from_server(rig.inspection, take_all(&rig.from_server), &rig.e), 1);
    assert_int_equal(inspection_server_ended(rig.inspection, &rig.e), 0);
    assert_int_equal(seal_receive(rig.client, take_all(&rig.to_client), &rig.client_got, &rig.e),
                     1);
    expect_text("reply", &rig.client_got, "HTTP/1.1 200 OK\r\n\r\n<**************>");
}

TEST(a_server_that_is_not_believed_gets_nothing_and_the_client_hears_why) {
    SCOPED(rig) struct rig rig = {0};
    struct fate fate = {.outcome = GATE_FAILED, .target = target_of("a.test")};

    rig_init(&rig, tunnel_to("a.test"), &secret_spec);
    start_client(&rig, "a.test");
    start_server(&rig, "b.test");
    offer(&rig, take_all(&rig.from_client), SIZE_MAX);
    seal_receive(rig.client, take_all(&rig.to_client), &rig.client_got, &rig.e);
    seal_send(rig.client, span_of(REQUEST("a.test", WITH_KEY)));
    assert_int_equal(pump(&rig), -EKEYREJECTED);
    assert_int_equal(rig.server_got.len, 0);
    fate_set_reason(&fate, "%s", rig.e.msg);
    assert_true(inspection_refuse(rig.inspection, &fate, 502));
    seal_receive(rig.client, take_all(&rig.to_client), &rig.client_got, &rig.e);
    assert_non_null(
        strstr(buf_text(&rig.client_got),
               "502 hutch could not reach a.test:443: its certificate is for another host"));
}

TEST(a_secret_never_goes_to_port_443_in_the_clear) {
    for (uint16_t port = 80; port <= 443; port += 443 - 80) {
        SCOPED(rig) struct rig rig = {0};
        rig_init(&rig, tunnel_to(port == 80 ? "a.test:80" : "a.test:443"), &secret_spec);
        assert_int_equal(offer(&rig, span_of(REQUEST("a.test", WITH_KEY)), SIZE_MAX), 0);
        assert_non_null(strstr(buf_text(&rig.to_server), port == 80 ? SECRET : "placeholder"));
    }
}

TEST(an_https_url_in_the_clear_is_encrypted_for_its_client) {
    SCOPED(rig) struct rig rig = {0};

    rig_init(&rig, (struct greeting){DIALECT_HTTP, target_of("a.test"), true}, &plain_spec);
    start_server(&rig, "a.test");
    buf_add_text(&rig.from_client, "GET https://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n");
    assert_int_equal(pump(&rig), 0);
    expect_text("request", &rig.server_got, REQUEST("a.test", ""));
    seal_send(rig.server, span_of("HTTP/1.1 204 None\r\n\r\n"));
    assert_int_equal(pump(&rig), 0);
    expect_text("reply", &rig.to_client, "HTTP/1.1 204 None\r\n\r\n");
    assert_int_equal(offer(&rig, span_of("GET http://a.test:443/ HTTP/1.0\r\n\r\n"), SIZE_MAX),
                     EXCHANGE_ELSEWHERE);
}

TEST(what_only_resembles_http_or_tls_passes_where_neither_is_expected) {
    static const struct {
        const char *name;
        struct span sent;
    } rows[] = {
        {"a message that starts with its length, 278", BYTES("\x16\1\0\0\7\0\0\0\0\0\0\0")},
        {"a key that is a path", BYTES("get /index\r\n")},
        {"gRPC", BYTES("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")},
    };
    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        SCOPED(rig) struct rig plain = {0}, secret = {0};
        struct span sent = rows[i / 2].sent;
        rig_init(&plain, tunnel_to("a.test:7000"), &plain_spec);
        rig_init(&secret, tunnel_to("a.test:7000"), &secret_spec);
        expect_number(rows[i / 2].name, offer(&plain, sent, i % 2 ? 1 : SIZE_MAX), 0);
        expect_bytes(rows[i / 2].name, buf_span(&plain.to_server), sent);

        /* Its answer would not be masked. */
        expect_number(rows[i / 2].name, offer(&secret, sent, SIZE_MAX), i < 2 ? 0 : -EPROTO);
    }
}

TEST(a_secret_for_an_address_goes_to_no_name_that_shares_it) {
    for (int has_secret = 0; has_secret <= 1; has_secret++) {
        SCOPED(rig) struct rig rig = {0};
        rig_init(&rig, tunnel_to("203.0.113.1:80"), has_secret ? &secret_spec : &plain_spec);
        rig.policy.mode = NETWORK_OPEN;
        assert_int_equal(offer(&rig, span_of(REQUEST("b.test", WITH_KEY)), SIZE_MAX),
                         has_secret ? -EACCES : 0);
        assert_null(strstr(buf_text(&rig.to_server), SECRET));
    }
}

#define RESPONSE "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"

TEST(rubbish_after_the_last_response_only_ends_the_connection) {
    SCOPED(rig) struct rig plain = {0}, sealed = {0};

    rig_init(&plain, tunnel_to("a.test:80"), &plain_spec);
    offer(&plain, span_of(REQUEST("a.test", "")), SIZE_MAX);
    assert_int_equal(inspection_from_server(plain.inspection, span_of(RESPONSE "!\n"), &plain.e),
                     1);
    expect_text("plain", &plain.to_client, RESPONSE);

    rig_init(&sealed, tunnel_to("a.test"), &secret_spec);
    start_client(&sealed, "a.test");
    start_server(&sealed, "a.test");
    pump(&sealed);
    seal_send(sealed.client, span_of(REQUEST("a.test", "")));
    pump(&sealed);
    seal_send(sealed.server, span_of(RESPONSE));
    buf_add_text(&sealed.from_server, "this is no record");
    assert_int_equal(pump(&sealed), 0);
    expect_text("sealed", &sealed.client_got, RESPONSE);
}

TEST(requests_that_secrets_have_swollen_go_out_one_at_a_time) {
    static char value[8 * KIB];
    struct gate_spec spec = {.secret_count = 1,
                             .secrets = {{"KEY", "placeholder", value, "a.test"}}};
    SCOPED(rig) struct rig rig = {0};

    memset(value, 'x', sizeof value - 1);
    rig_init(&rig, tunnel_to("a.test:80"), &spec);
    assert_int_equal(
        offer(&rig, span_of(REQUEST("a.test", WITH_KEY) REQUEST("a.test", WITH_KEY)), SIZE_MAX),
        EXCHANGE_WAITS);
    assert_in_range(rig.to_server.len, sizeof value, sizeof value + KIB);
    inspection_from_server(rig.inspection, span_of(RESPONSE), &rig.e);
    assert_int_equal(offer(&rig, span_of(""), SIZE_MAX), 0);
    assert_in_range(rig.to_server.len, 2 * sizeof value, SIZE_MAX);
}

static struct authority *authority_believing(const struct authority *other) {
    SCOPED(fd) int fd = memfd_create("authority", MFD_CLOEXEC);
    struct authority *authority = NULL;
    char path[32] = "";

    if (other) {
        fd_write_all(fd, span_of(authority_certificate(other)));
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    authority_new(path, &authority, &(struct err){0});
    return authority;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_request_for_another_host_gets_through_however_it_is_cut_or_dressed),
        cmocka_unit_test(honest_clients_pass_unchanged_and_without_waiting),
        cmocka_unit_test(a_hello_goes_on_whole_or_not_at_all),
        cmocka_unit_test(a_secret_goes_out_under_tls_and_comes_back_masked),
        cmocka_unit_test(a_server_that_is_not_believed_gets_nothing_and_the_client_hears_why),
        cmocka_unit_test(a_secret_never_goes_to_port_443_in_the_clear),
        cmocka_unit_test(an_https_url_in_the_clear_is_encrypted_for_its_client),
        cmocka_unit_test(what_only_resembles_http_or_tls_passes_where_neither_is_expected),
        cmocka_unit_test(a_secret_for_an_address_goes_to_no_name_that_shares_it),
        cmocka_unit_test(rubbish_after_the_last_response_only_ends_the_connection),
        cmocka_unit_test(requests_that_secrets_have_swollen_go_out_one_at_a_time),
    };
    world = authority_believing(NULL);
    gate = authority_believing(world);
    client = authority_believing(gate);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    authority_free(world);
    authority_free(gate);
    authority_free(client);
    return failures;
}
