#include <malloc.h>
#include <sys/mman.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "gate/authority.h"
#include "gate/authority_certificate.h"
#include "unit.h"

#define LABEL "abcdefghijklmnopqrstuvwxyz0123456789abcdefghijklmnopqrstuvwxyz"
#define DAY_S (24L * 60 * 60)

/* The outside world: an authority, whose certificate is in `ca_file`, and the servers' key. */
static EVP_PKEY *root_key, *server_key;
static X509 *root;
static char *root_pem, ca_file[32];
static struct authority *authority;

/* A seal, and a session of OpenSSL's own at the other end. */
struct pair {
    struct seal *seal;
    SSL *peer;
    struct buf plain;
    struct err e;
};

static void pair_drop(struct pair *pair) {
    seal_free(pair->seal);
    SSL_free(pair->peer);
    buf_drop(&pair->plain);
}

static struct target target_of(const char *host) {
    struct target target = {.port = 443};

    assert_true(target_set_host(&target, span_of(host)));
    return target;
}

static void write_to_peer(void *peer, struct span bytes) {
    BIO_write(SSL_get_rbio(peer), bytes.ptr, (int)bytes.len);
}

/* Takes `context`. */
static struct pair pair_of(SSL_CTX *context) {
    struct pair pair = {.peer = SSL_new(context), .plain = BUF_INIT(4 * MIB)};

    SSL_CTX_free(context);
    SSL_set_bio(pair.peer, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return pair;
}

static struct pair with_strict_client(const char *host) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    BIO *pem = BIO_new_mem_buf(authority_certificate(authority), -1);
    X509 *trusted = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    struct target target = target_of(host);

    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), trusted);
    X509_free(trusted);
    BIO_free(pem);
    struct pair pair = pair_of(context);
    X509_VERIFY_PARAM_set_flags(SSL_get0_param(pair.peer), X509_V_FLAG_X509_STRICT);
    SSL_set_verify(pair.peer, SSL_VERIFY_PEER, NULL);
    SSL_set1_host(pair.peer, host);
    SSL_set_hostflags(pair.peer, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    SSL_set_connect_state(pair.peer);
    assert_int_equal(seal_accept(authority, &target, (struct sink){write_to_peer, pair.peer},
                                 &pair.seal, &pair.e),
                     0);
    return pair;
}

/* Takes `leaf`. */
static struct pair with_server(struct authority *ours, const char *host, X509 *leaf) {
    struct pair pair = pair_of(SSL_CTX_new(TLS_server_method()));
    struct target target = target_of(host);

    assert_true(SSL_use_cert_and_key(pair.peer, leaf, server_key, NULL, 1));
    X509_free(leaf);
    SSL_set_accept_state(pair.peer);
    assert_int_equal(
        seal_connect(ours, &target, (struct sink){write_to_peer, pair.peer}, &pair.seal, &pair.e),
        0);
    return pair;
}

static X509 *leaf_for(const char *host) {
    struct target target = target_of(host);

    return certificate_new_leaf(root, root_key, server_key, &target);
}

/* Gives the seal the next `len` bytes that the peer has written. */
static int pass(struct pair *pair, size_t len) {
    SCOPED(mem) char *bytes = xcalloc(1, len);
    int got = BIO_read(SSL_get_wbio(pair->peer), bytes, (int)len);

    return seal_receive(pair->seal, (struct span){bytes, (size_t)MAX(got, 0)}, &pair->plain,
                        &pair->e);
}

static int pass_all(struct pair *pair, size_t piece) {
    int r = 0;

    while (r == 0 && BIO_pending(SSL_get_wbio(pair->peer)) > 0) {
        r = pass(pair, piece);
    }
    return r;
}

static int shake(struct pair *pair, size_t piece) {
    int r = 0;

    for (int flight = 0; r == 0 && flight < 4; flight++) {
        SSL_do_handshake(pair->peer);
        r = pass_all(pair, piece);
    }
    assert_int_equal(seal_is_ready(pair->seal), r == 0);
    return r;
}

static void expect_at_peer(struct pair *pair, struct span want, int then) {
    SCOPED(buf) struct buf got = BUF_INIT(4 * MIB);
    char bytes[4096];
    int len;

    ERR_clear_error();
    while ((len = SSL_read(pair->peer, bytes, sizeof bytes)) > 0) {
        buf_add(&got, (struct span){bytes, (size_t)len});
    }
    assert_true(span_equal(buf_span(&got), want));
    assert_int_equal(SSL_get_error(pair->peer, len), then);
}

static void expect_failure(int r, const struct err *e, int code, const char *words) {
    if (r != code || !strstr(e->msg, words)) {
        fail_msg("got %d \"%s\", wanted %d \"%s\"", r, e->msg, code, words);
    }
}

static void write_ca_file(const char *text) {
    struct err e;

    assert_int_equal(file_write(AT_FDCWD, ca_file, O_TRUNC, span_of(text), &e), 0);
}

TEST(a_strict_client_believes_the_authority_for_any_host) {
    static const char *const hosts[] = {
        "example.com", "short",    "203.0.113.7", "2001:db8::1",
        "::1",         "a." LABEL, "ab." LABEL,   LABEL "." LABEL "." LABEL "." LABEL ".a",
    };

    for (size_t i = 0; i < 2 * COUNT(hosts); i++) {
        SCOPED(pair) struct pair pair = with_strict_client(hosts[i / 2]);
        SSL_set_max_proto_version(pair.peer, i % 2 ? TLS1_2_VERSION : TLS1_3_VERSION);
        expect_number(hosts[i / 2], shake(&pair, i % 4 < 2 ? 1 : MIB), 0);
        assert_true(SSL_is_init_finished(pair.peer));
    }
}

TEST(a_leaf_is_for_its_host_alone_and_was_valid_an_hour_ago) {
    SCOPED(pair) struct pair other = with_strict_client("example.com");
    SCOPED(pair) struct pair late = with_strict_client("example.com");

    SSL_set1_host(other.peer, "www.example.com");
    assert_int_equal(shake(&other, MIB), -EPROTO);
    X509_VERIFY_PARAM_set_time(SSL_get0_param(late.peer), time(NULL) - 3600);
    assert_int_equal(shake(&late, MIB), 0);
    assert_int_equal(X509_check_ca(SSL_get0_peer_certificate(late.peer)), 0);
}

static uint64_t serial_shown_for(const char *host) {
    SCOPED(pair) struct pair pair = with_strict_client(host);
    uint64_t serial;

    assert_int_equal(shake(&pair, MIB), 0);
    ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(SSL_get0_peer_certificate(pair.peer)));
    return serial;
}

TEST(only_so_many_leaves_are_kept) {
    uint64_t first = serial_shown_for("kept.test");
    SCOPED(pair) struct pair waiting = with_strict_client("kept.test");

    for (int i = 0; i < AUTHORITY_LEAVES_MAX; i++) {
        SCOPED(mem) char *host = xasprintf("n%d.test", i);
        assert_true(serial_shown_for("kept.test") == first);
        serial_shown_for(host);
    }
    assert_true(serial_shown_for("kept.test") != first);
    assert_int_equal(shake(&waiting, MIB), 0);
}

TEST(no_protocol_but_http_1_1_is_agreed_to) {
    static const char *const rows[][2] = {
        {"\2h2\10http/1.1", "http/1.1"}, {"\2h2", ""}, {"\10http/1.0", ""}, {"\11\10http/1.1", ""}};

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(pair) struct pair pair = with_strict_client("example.com");
        const unsigned char *chosen;
        unsigned len;
        SSL_set_alpn_protos(pair.peer, (const void *)rows[i][0], (unsigned)strlen(rows[i][0]));
        assert_int_equal(shake(&pair, MIB), 0);
        SSL_get0_alpn_selected(pair.peer, &chosen, &len);
        expect_bytes("chosen", (struct span){len ? (const char *)chosen : "", len},
                     span_of(rows[i][1]));
    }
}

TEST(each_side_may_go_on_after_the_other_is_done) {
    static char bulk[MIB + 1];
    unsigned seed = 1;

    for (size_t i = 0; i < sizeof bulk; i++) {
        bulk[i] = (char)rand_r(&seed);
    }
    for (int row = 0; row < 4; row++) {
        SCOPED(pair) struct pair pair = with_strict_client("example.com");
        SSL_set_max_proto_version(pair.peer, row / 2 ? TLS1_2_VERSION : TLS1_3_VERSION);
        assert_int_equal(shake(&pair, MIB), 0);
        SSL_write(pair.peer, bulk, sizeof bulk);
        SSL_shutdown(pair.peer);
        if (row % 2) {
            assert_int_equal(pass_all(&pair, 1000), 1);
        }
        seal_send(pair.seal, (struct span){bulk, sizeof bulk});
        seal_close(pair.seal);
        seal_close(pair.seal);
        expect_at_peer(&pair, (struct span){bulk, sizeof bulk}, SSL_ERROR_ZERO_RETURN);
        assert_int_equal(pass(&pair, 2 * MIB), 1);
        assert_true(span_equal(buf_span(&pair.plain), (struct span){bulk, sizeof bulk}));
    }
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
        X509 *leaf = leaf_for(rows[i].shown);
        X509_gmtime_adj(X509_getm_notBefore(leaf), rows[i].start_s);
        X509_gmtime_adj(X509_getm_notAfter(leaf), rows[i].end_s);
        X509_sign(leaf, root_key, EVP_sha256());
        SCOPED(pair) struct pair pair = with_server(authority, rows[i].asked, leaf);
        expect_failure(shake(&pair, 7), &pair.e, rows[i].want ? -EKEYREJECTED : 0,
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
    assert_string_not_equal(authority_certificate(ours), authority_certificate(authority));
    SCOPED(pair) struct pair pair = with_server(ours, "example.com", leaf_for("example.com"));
    expect_failure(shake(&pair, MIB), &pair.e, is_believed ? 0 : -EKEYREJECTED,
                   is_believed ? "" : "unknown authority");
    authority_free(ours);
}

TEST(authorities_come_from_the_system_and_the_ca_file) {
    SCOPED(buf) struct buf joined = BUF_INIT(MIB);

    expect_root_believed("", false);
    write_ca_file(root_pem);
    setenv("SSL_CERT_FILE", ca_file, 1);
    expect_root_believed("", true);
    setenv("SSL_CERT_FILE", "/dev/null", 1);

    buf_printf(&joined, UTF8_BOM "%s-----BEGIN X509 CRL-----\n# Ours\n" UTF8_BOM,
               authority_certificate(authority));
    for (const char *c = root_pem; *c; c++) {
        buf_printf(&joined, "%s%c", *c == '\n' ? "\r" : "", *c);
    }
    write_ca_file(buf_text(&joined));
    expect_root_believed(ca_file, true);
}

TEST(a_useless_ca_file_is_an_error) {
    SCOPED(mem) char *cut = xasprintf("%s%.200s", root_pem, root_pem);
    const char *const rows[][2] = {{"", "holds no PEM certificate"},
                                   {"0\x82\1\x7f", "holds no PEM certificate"},
                                   {cut, "certificate 2 in the CA file"}};
    struct authority *ours;
    struct err e;

    for (size_t i = 0; i < COUNT(rows); i++) {
        write_ca_file(rows[i][0]);
        expect_failure(authority_new(ca_file, &ours, &e), &e, -EINVAL, rows[i][1]);
    }
    expect_failure(authority_new("/nonexistent.pem", &ours, &e), &e, -ENOENT, "/nonexistent.pem");
}

TEST(what_is_not_modern_tls_ends_the_session) {
    SCOPED(pair) struct pair old = with_strict_client("example.com");
    SCOPED(pair) struct pair bare = with_server(authority, "a.test", leaf_for("a.test"));

    SSL_set_security_level(old.peer, 0);
    SSL_set_min_proto_version(old.peer, TLS1_VERSION);
    SSL_set_max_proto_version(old.peer, TLS1_1_VERSION);
    expect_failure(shake(&old, MIB), &old.e, -EPROTO, "TLS 1.2 or later");

    BIO_puts(SSL_get_wbio(bare.peer), "HTTP/1.1 400 Bad Request\r\n\r\n");
    expect_failure(pass(&bare, KIB), &bare.e, -EPROTO, "does not speak TLS");
    seal_close(bare.seal);
    assert_int_equal(pass(&bare, KIB), -EPROTO);
}

TEST(a_session_that_lost_bytes_never_says_that_it_is_done) {
    SCOPED(pair) struct pair pair = with_strict_client("example.com");

    assert_int_equal(shake(&pair, MIB), 0);
    pair.plain = BUF_INIT(3);
    SSL_write(pair.peer, "four", 4);
    assert_int_equal(pass(&pair, KIB), -ENOBUFS);
    seal_send(pair.seal, span_of("more"));
    seal_close(pair.seal);
    expect_at_peer(&pair, span_of(""), SSL_ERROR_WANT_READ);
}

static int lengthen_ticket(SSL *ssl, void *context __attribute__((unused))) {
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), (char[2000]){0}, 2000);
}

TEST(what_is_sent_in_the_midst_of_a_ticket_arrives) {
    SCOPED(pair) struct pair pair = with_server(authority, "a.test", leaf_for("a.test"));

    SSL_CTX_set_session_ticket_cb(SSL_get_SSL_CTX(pair.peer), lengthen_ticket, NULL, NULL);
    SSL_set_max_send_fragment(pair.peer, 512);
    SSL_do_handshake(pair.peer);
    assert_int_equal(pass_all(&pair, MIB), 0);
    assert_int_equal(SSL_do_handshake(pair.peer), 1);
    assert_int_equal(pass(&pair, 700), 0);
    seal_send(pair.seal, span_of("one "));
    seal_send(pair.seal, span_of("two"));
    seal_close(pair.seal);
    assert_int_equal(pass_all(&pair, 100), 0);
    expect_at_peer(&pair, span_of("one two"), SSL_ERROR_ZERO_RETURN);
}

/* Under a sanitizer, malloc() keeps no such count. */
TEST(an_idle_session_holds_no_buffers) {
    static const char bulk[64 * KIB];
    struct seal *seals[100];
    size_t before = mallinfo2().uordblks;

    for (size_t i = 0; i < COUNT(seals); i++) {
        SCOPED(pair) struct pair pair = with_strict_client("example.com");
        assert_int_equal(shake(&pair, MIB), 0);
        SSL_write(pair.peer, bulk, sizeof bulk);
        assert_int_equal(pass(&pair, MIB), 0);
        seal_send(pair.seal, (struct span){bulk, sizeof bulk});
        seals[i] = mem_take(&pair.seal);
    }
    assert_in_range((mallinfo2().uordblks - before) / COUNT(seals), 0, 20 * KIB);
    for (size_t i = 0; i < COUNT(seals); i++) {
        seal_free(seals[i]);
    }
}

static int make_world(void **state __attribute__((unused))) {
    struct err e;

    setenv("SSL_CERT_FILE", "/dev/null", 1);
    setenv("SSL_CERT_DIR", "/nonexistent", 1);
    snprintf(ca_file, sizeof ca_file, "/proc/self/fd/%d", memfd_create("ca", MFD_CLOEXEC));
    assert_int_equal(openssl_load(&e), 0);
    root_key = certificate_new_key();
    server_key = certificate_new_key();
    root = certificate_new_root(root_key);
    root_pem = certificate_to_pem(root);
    write_ca_file(root_pem);
    return authority_new(ca_file, &authority, &e);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strict_client_believes_the_authority_for_any_host),
        cmocka_unit_test(a_leaf_is_for_its_host_alone_and_was_valid_an_hour_ago),
        cmocka_unit_test(only_so_many_leaves_are_kept),
        cmocka_unit_test(no_protocol_but_http_1_1_is_agreed_to),
        cmocka_unit_test(each_side_may_go_on_after_the_other_is_done),
        cmocka_unit_test(a_server_must_prove_the_host_that_was_asked_for),
        cmocka_unit_test(authorities_come_from_the_system_and_the_ca_file),
        cmocka_unit_test(a_useless_ca_file_is_an_error),
        cmocka_unit_test(what_is_not_modern_tls_ends_the_session),
        cmocka_unit_test(a_session_that_lost_bytes_never_says_that_it_is_done),
        cmocka_unit_test(what_is_sent_in_the_midst_of_a_ticket_arrives),
        cmocka_unit_test(an_idle_session_holds_no_buffers),
    };
    return cmocka_run_group_tests(tests, make_world, NULL);
}
