#include "core/mem.h"
#include "core/utf8.h"
#include "pair.h"
#include "unit.h"

#define LABEL "abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz"
#define DAY_S (24L * 60 * 60)

TEST(a_strict_client_believes_the_authority_for_any_host) {
    static const char *const hosts[] = {
        "example.com", "short",    "203.0.113.7", "2001:db8::1",
        "::1",         "a." LABEL, "ab." LABEL,   LABEL "." LABEL "." LABEL "." LABEL ".a",
    };

    for (size_t i = 0; i < 2 * COUNT(hosts); i++) {
        SCOPED(pair) struct pair pair = pair_with_strict_client(hosts[i / 2]);
        SSL_set_max_proto_version(pair.peer, i % 2 ? TLS1_2_VERSION : TLS1_3_VERSION);
        expect_number(hosts[i / 2], pair_shake(&pair, i % 4 < 2 ? 1 : MIB), 0);
        assert_true(SSL_is_init_finished(pair.peer));
    }
}

TEST(a_leaf_is_for_its_host_alone_and_was_valid_an_hour_ago) {
    SCOPED(pair) struct pair other = pair_with_strict_client("example.com");
    SCOPED(pair) struct pair late = pair_with_strict_client("example.com");

    SSL_set1_host(other.peer, "www.example.com");
    assert_int_equal(pair_shake(&other, MIB), -EPROTO);
    X509_VERIFY_PARAM_set_time(SSL_get0_param(late.peer), time(NULL) - 3600);
    assert_int_equal(pair_shake(&late, MIB), 0);
    assert_int_equal(X509_check_ca(SSL_get0_peer_certificate(late.peer)), 0);
}

static uint64_t serial_shown_for(const char *host) {
    SCOPED(pair) struct pair pair = pair_with_strict_client(host);
    uint64_t serial;

    assert_int_equal(pair_shake(&pair, MIB), 0);
    ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(SSL_get0_peer_certificate(pair.peer)));
    return serial;
}

TEST(only_so_many_leaves_are_kept) {
    uint64_t first = serial_shown_for("kept.test");
    SCOPED(pair) struct pair waiting = pair_with_strict_client("kept.test");

    for (int i = 0; i < AUTHORITY_LEAVES_MAX; i++) {
        SCOPED(mem) char *host = xasprintf("n%d.test", i);
        assert_true(serial_shown_for("kept.test") == first);
        serial_shown_for(host);
    }
    assert_true(serial_shown_for("kept.test") != first);
    assert_int_equal(pair_shake(&waiting, MIB), 0);
}

TEST(no_protocol_but_http_1_1_is_agreed_to) {
    static const char *const rows[][2] = {
        {"\2h2\10http/1.1", "http/1.1"}, {"\2h2", ""}, {"\10http/1.0", ""}, {"\11\10http/1.1", ""}};

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(pair) struct pair pair = pair_with_strict_client("example.com");
        const unsigned char *chosen;
        unsigned len;
        SSL_set_alpn_protos(pair.peer, (const void *)rows[i][0], (unsigned)strlen(rows[i][0]));
        assert_int_equal(pair_shake(&pair, MIB), 0);
        SSL_get0_alpn_selected(pair.peer, &chosen, &len);
        expect_bytes("chosen", (struct span){len ? (const char *)chosen : "", len},
                     span_of(rows[i][1]));
    }
}

static int note_offers(SSL *ssl __attribute__((unused)),
                       const unsigned char **chosen __attribute__((unused)),
                       unsigned char *chosen_len __attribute__((unused)),
                       const unsigned char *offers, unsigned len, void *seen) {
    buf_add(seen, (struct span){(const char *)offers, len});
    return SSL_TLSEXT_ERR_NOACK;
}

TEST(a_server_is_offered_http_1_1_alone) {
    SCOPED(buf) struct buf seen = BUF_INIT(KIB);
    SCOPED(pair)
    struct pair pair = pair_with_server(world.authority, "a.test", world_leaf_for("a.test"));

    SSL_CTX_set_alpn_select_cb(SSL_get_SSL_CTX(pair.peer), note_offers, &seen);
    assert_int_equal(pair_shake(&pair, MIB), 0);
    expect_text("offers", &seen, "\10http/1.1");
}

TEST(a_server_must_prove_the_host_that_was_asked_for) {
    static const struct {
        const char *asked, *shown;
        long start_s, end_s;
        const char *want;
    } rows[] = {
        {"example.com", "example.com", -DAY_S, DAY_S},
        {"203.0.113.7", "203.0.113.7", -DAY_S, DAY_S},
        {"2001:db8::1", "2001:db8::1", -DAY_S, DAY_S},
        {"example.com", "www.example.com", -DAY_S, DAY_S, "its certificate is for another host"},
        {"203.0.113.7", "203.0.113.8", -DAY_S, DAY_S, "its certificate is for another host"},
        {"203.0.113.7", "example.com", -DAY_S, DAY_S, "its certificate is for another host"},
        {"example.com", "example.com", -2 * DAY_S, -DAY_S, "its certificate has expired"},
        {"example.com", "example.com", DAY_S, 2 * DAY_S, "its certificate is not valid yet"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        X509 *leaf = world_leaf_for(rows[i].shown);
        X509_gmtime_adj(X509_getm_notBefore(leaf), rows[i].start_s);
        X509_gmtime_adj(X509_getm_notAfter(leaf), rows[i].end_s);
        X509_sign(leaf, world.root_key, EVP_sha256());
        SCOPED(pair) struct pair pair = pair_with_server(world.authority, rows[i].asked, leaf);
        expect_error(pair_shake(&pair, 7), &pair.e, rows[i].want ? -EKEYREJECTED : 0,
                     rows[i].want ? rows[i].want : "");
        if (!rows[i].want) {
            const char *sent = SSL_get_servername(pair.peer, TLSEXT_NAMETYPE_host_name);
            assert_string_equal(sent ? sent : "", i == 0 ? "example.com" : "");
        }
    }
}

static void expect_root_believed(const char *file, bool is_believed) {
    struct authority *ours;
    struct err e;

    assert_int_equal(authority_new(file, &ours, &e), 0);
    assert_string_not_equal(authority_certificate(ours), authority_certificate(world.authority));
    SCOPED(pair)
    struct pair pair = pair_with_server(ours, "example.com", world_leaf_for("example.com"));
    expect_error(pair_shake(&pair, MIB), &pair.e, is_believed ? 0 : -EKEYREJECTED,
                 is_believed ? "" : "unknown authority");
    authority_free(ours);
}

TEST(authorities_come_from_the_system_and_the_ca_file) {
    SCOPED(buf) struct buf joined = BUF_INIT(MIB);

    expect_root_believed("", false);
    world_write_ca_file(world.root_pem);
    setenv("SSL_CERT_FILE", world.ca_file, 1);
    expect_root_believed("", true);
    setenv("SSL_CERT_FILE", "/dev/null", 1);

    buf_printf(&joined, UTF8_BOM "%s-----BEGIN X509 CRL-----\n# Ours\n" UTF8_BOM,
               authority_certificate(world.authority));
    for (const char *c = world.root_pem; *c; c++) {
        buf_printf(&joined, "%s%c", *c == '\n' ? "\r" : "", *c);
    }
    world_write_ca_file(buf_text(&joined));
    expect_root_believed(world.ca_file, true);
}

TEST(a_useless_ca_file_is_an_error) {
    SCOPED(mem) char *cut = xasprintf("%s%.200s", world.root_pem, world.root_pem);
    const char *const rows[][2] = {{"", "holds no PEM certificate"},
                                   {"0\x82\1\x7f", "holds no PEM certificate"},
                                   {cut, "certificate 2 in the CA file"}};
    struct authority *ours;
    struct err e;

    for (size_t i = 0; i < COUNT(rows); i++) {
        world_write_ca_file(rows[i][0]);
        expect_error(authority_new(world.ca_file, &ours, &e), &e, -EINVAL, rows[i][1]);
    }
    expect_error(authority_new("/nonexistent.pem", &ours, &e), &e, -ENOENT, "/nonexistent.pem");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strict_client_believes_the_authority_for_any_host),
        cmocka_unit_test(a_leaf_is_for_its_host_alone_and_was_valid_an_hour_ago),
        cmocka_unit_test(only_so_many_leaves_are_kept),
        cmocka_unit_test(no_protocol_but_http_1_1_is_agreed_to),
        cmocka_unit_test(a_server_is_offered_http_1_1_alone),
        cmocka_unit_test(a_server_must_prove_the_host_that_was_asked_for),
        cmocka_unit_test(authorities_come_from_the_system_and_the_ca_file),
        cmocka_unit_test(a_useless_ca_file_is_an_error),
    };
    return cmocka_run_group_tests(tests, world_make, NULL);
}
