#include <openssl/ssl.h>

#include "gate/hello.h"
#include "unit.h"

#define HEADER_SIZE 5
#define SNI(name) "\0\0\0\x0b\0\x09\0\0\x06" name /* of six bytes */

static void add_number(struct buf *out, size_t size, size_t number) {
    while (size-- > 0) {
        buf_add_char(out, (char)(number >> 8 * size));
    }
}

static void add_records(struct buf *out, struct span message, size_t record_size) {
    while (message.len > 0) {
        struct span fragment = span_shift(&message, record_size);
        buf_add_text(out, "\x16\x03\x01");
        add_number(out, 2, fragment.len);
        buf_add(out, fragment);
    }
}

/* `tail` is what follows the methods of compression. */
static void add_hello(struct buf *out, struct span tail) {
    static const struct span start = BYTES("\3\3"
                                           "0123456789abcdef0123456789abcdef"
                                           "\0"
                                           "\0\2\x13\1"
                                           "\1\0");
    SCOPED(buf) struct buf message = BUF_INIT(MIB);

    buf_add_char(&message, 1);
    add_number(&message, 3, start.len + tail.len);
    buf_add(&message, start);
    buf_add(&message, tail);
    add_records(out, buf_span(&message), 16 * KIB);
}

static void add_extended_hello(struct buf *out, struct span extensions) {
    SCOPED(buf) struct buf tail = BUF_INIT(MIB);

    add_number(&tail, 2, extensions.len);
    buf_add(&tail, extensions);
    add_hello(out, buf_span(&tail));
}

static SSL *new_session(const SSL_METHOD *method) {
    SSL_CTX *context = SSL_CTX_new(method);
    SSL *ssl = SSL_new(context);

    SSL_CTX_free(context);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return ssl;
}

static void add_real_hello(struct buf *out, const char *name, int version) {
    SSL *ssl = new_session(TLS_client_method());
    char *bytes;

    SSL_set_max_proto_version(ssl, version);
    if (*name) {
        SSL_set_tlsext_host_name(ssl, name);
    }
    SSL_connect(ssl);
    long len = BIO_get_mem_data(SSL_get_wbio(ssl), &bytes);
    buf_add(out, (struct span){bytes, (size_t)len});
    SSL_free(ssl);
}

/* From memory of the very size, so that a sanitizer sees any read beyond it. */
static int parse(struct span in, char name[NETWORK_NAME_MAX + 1]) {
    char *copy = malloc(MAX(in.len, 1));
    int r = hello_parse((struct span){memcpy(copy, in.ptr, in.len), in.len}, name);

    free(copy);
    return r;
}

static void expect_name_at_last_byte(struct span hello, const char *want) {
    char name[NETWORK_NAME_MAX + 1] = "unset";

    for (size_t len = 0; len < hello.len; len++) {
        expect_number(want, parse(span_head(hello, len), name), -EAGAIN);
    }
    expect_number(want, parse(hello, name), 0);
    assert_string_equal(name, want);
}

TEST(real_hellos_are_read_in_records_of_any_size) {
    static const int versions[] = {TLS1_2_VERSION, TLS1_3_VERSION};
    static const size_t sizes[] = {1, 2, 3, 4, 5, 100, 16 * KIB};
    char longest[NETWORK_NAME_MAX + 1] = "";
    const char *names[] = {"example.com", "", "Mixed.Example.COM.",
                           memset(longest, 'a', NETWORK_NAME_MAX)};

    for (size_t i = 0; i < COUNT(names) * COUNT(versions); i++) {
        SCOPED(buf) struct buf real = BUF_INIT(MIB);
        add_real_hello(&real, names[i % COUNT(names)], versions[i / COUNT(names)]);
        for (size_t j = 0; j < COUNT(sizes); j++) {
            SCOPED(buf) struct buf split = BUF_INIT(MIB);
            add_records(&split, span_after(buf_span(&real), HEADER_SIZE), sizes[j]);
            expect_name_at_last_byte(buf_span(&split), names[i % COUNT(names)]);
        }
    }
}

TEST(a_hello_names_one_server_or_none) {
    static const struct {
        const char *row;
        struct span extensions;
        const char *want; /* NULL if it is refused */
    } rows[] = {
        {"none", BYTES(""), ""},
        {"one", BYTES(SNI("a.test")), "a.test"},
        {"among others", BYTES("\x0a\x0a\0\0" SNI("a.test") "\0\x17\0\1x"), "a.test"},
        {"inside another", BYTES("\0\x15\0\x0f" SNI("a.test")), ""},
        {"two extensions", BYTES(SNI("a.test") SNI("b.test"))},
        {"the same twice", BYTES(SNI("a.test") SNI("a.test"))},
        {"two names", BYTES("\0\0\0\x0a\0\x08\0\0\1a\0\0\1b")},
        {"a name beyond the list", BYTES("\0\0\0\x0a\0\x04\0\0\1a\0\0\1b")},
        {"another kind of name", BYTES("\0\0\0\x06\0\x04\1\0\1a")},
        {"an empty name", BYTES("\0\0\0\x05\0\x03\0\0\0")},
        {"an empty list", BYTES("\0\0\0\2\0\0")},
        {"an empty extension", BYTES("\0\0\0\0")},
        {"a NUL", BYTES(SNI("a\0test"))},
        {"an escape", BYTES(SNI("a\033test"))},
        {"not ASCII", BYTES(SNI("\xc3\xa9test"))},
        {"a stray byte", BYTES(SNI("a.test") "\1")},
        {"an extension cut short", BYTES(SNI("a.test") "\0\x17\0\2x")},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf hello = BUF_INIT(MIB);
        char name[NETWORK_NAME_MAX + 1];
        add_extended_hello(&hello, rows[i].extensions);
        expect_number(rows[i].row, parse(buf_span(&hello), name), rows[i].want ? 0 : -EPROTO);
        if (rows[i].want) {
            expect_name_at_last_byte(buf_span(&hello), rows[i].want);
        }
    }
}

TEST(what_is_no_hello_is_refused_as_soon_as_that_shows) {
    static const struct {
        const char *row;
        struct span bytes;
        int want;
    } rows[] = {
        {"HTTP", BYTES("G"), -EPROTO},
        {"SSL 2", BYTES("\x80"), -EPROTO},
        {"another version", BYTES("\x16\2"), -EPROTO},
        {"an empty record", BYTES("\x16\3\1\0\0"), -EPROTO},
        {"the longest record", BYTES("\x16\3\1\x40\0"), -EAGAIN},
        {"a longer one", BYTES("\x16\3\1\x40\1"), -EPROTO},
        {"a server's hello", BYTES("\x16\3\1\0\1\2"), -EPROTO},
        {"an alert in its midst", BYTES("\x16\3\1\0\1\1\x15"), -EPROTO},
        {"an empty hello", BYTES("\x16\3\1\0\4\1\0\0\0"), -EPROTO},
        {"a huge one", BYTES("\x16\3\1\0\4\1\1\0\0"), -EMSGSIZE},
    };
    char name[NETWORK_NAME_MAX + 1];

    for (size_t i = 0; i < COUNT(rows); i++) {
        expect_number(rows[i].row, parse(rows[i].bytes, name), rows[i].want);
    }
}

TEST(only_other_records_may_follow_a_hello) {
    SCOPED(buf) struct buf hello = BUF_INIT(MIB);
    char name[NETWORK_NAME_MAX + 1];

    add_hello(&hello, span_of(""));
    buf_add(&hello, (struct span)BYTES("\x14\3\3\0\1\1"));
    assert_int_equal(parse(buf_span(&hello), name), 0);
    hello.ptr[HEADER_SIZE - 1]++;
    assert_int_equal(parse(buf_span(&hello), name), -EPROTO);

    buf_clear(&hello);
    add_hello(&hello, (struct span)BYTES("\0\0" SNI("a.test")));
    assert_int_equal(parse(buf_span(&hello), name), -EPROTO);
}

TEST(hellos_and_names_have_limits) {
    static const char zeroes[HELLO_MAX];
    SCOPED(buf) struct buf hello = BUF_INIT(MIB);
    char name[NETWORK_NAME_MAX + 2] = "";

    add_real_hello(&hello, memset(name, 'a', NETWORK_NAME_MAX + 1), TLS1_3_VERSION);
    assert_int_equal(parse(buf_span(&hello), name), -EPROTO);

    for (size_t padding = HELLO_MAX - 100; padding < HELLO_MAX; padding++) {
        SCOPED(buf) struct buf extensions = BUF_INIT(MIB);
        add_number(&extensions, 2, TLSEXT_TYPE_padding);
        add_number(&extensions, 2, padding);
        buf_add(&extensions, (struct span){zeroes, padding});
        buf_clear(&hello);
        add_extended_hello(&hello, buf_span(&extensions));
        assert_int_equal(parse(buf_span(&hello), name), hello.len > HELLO_MAX ? -EMSGSIZE : 0);
    }
}

static int note_name(SSL *ssl, int *alert __attribute__((unused)), void *seen) {
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);

    buf_printf(seen, "%s", name ? name : "");
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* False if OpenSSL's server refuses it before it comes to the name. */
static bool ask_server(SSL *ssl, struct span hello, struct buf *seen) {
    SSL_CTX_set_tlsext_servername_callback(SSL_get_SSL_CTX(ssl), note_name);
    SSL_CTX_set_tlsext_servername_arg(SSL_get_SSL_CTX(ssl), seen);
    SSL *server = SSL_new(SSL_get_SSL_CTX(ssl));
    SSL_set_bio(server, BIO_new_mem_buf(hello.ptr, (int)hello.len), BIO_new(BIO_s_null()));
    SSL_accept(server);
    SSL_free(server);
    return seen->ptr;
}

TEST(a_mutated_hello_that_passes_names_what_a_server_would_see) {
    SCOPED(buf) struct buf real = BUF_INIT(MIB);
    SSL *server = new_session(TLS_server_method());
    size_t compared = 0, refused = 0;
    unsigned seed = 1;

    add_real_hello(&real, "example.com", TLS1_3_VERSION);
    for (int round = 0; round < 20000; round++) {
        SCOPED(buf) struct buf hello = BUF_INIT(MIB);
        SCOPED(buf) struct buf seen = BUF_INIT(KIB);
        char name[NETWORK_NAME_MAX + 1];
        buf_add(&hello, buf_span(&real));
        for (int changes = 1 + rand_r(&seed) % 4; changes > 0; changes--) {
            char *byte = &hello.ptr[(size_t)rand_r(&seed) % hello.len];
            *byte = (char)(rand_r(&seed) % 2 ? rand_r(&seed) : *byte + rand_r(&seed) % 3 - 1);
        }
        if (parse(buf_span(&hello), name) < 0) {
            refused++;
        } else if (ask_server(server, buf_span(&hello), &seen)) {
            expect_text("the server", &seen, name);
            compared++;
        }
    }
    assert_true(compared > 1000 && refused > 1000);
    SSL_free(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_hellos_are_read_in_records_of_any_size),
        cmocka_unit_test(a_hello_names_one_server_or_none),
        cmocka_unit_test(what_is_no_hello_is_refused_as_soon_as_that_shows),
        cmocka_unit_test(only_other_records_may_follow_a_hello),
        cmocka_unit_test(hellos_and_names_have_limits),
        cmocka_unit_test(a_mutated_hello_that_passes_names_what_a_server_would_see),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
