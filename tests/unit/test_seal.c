#include <malloc.h>

#include "core/mem.h"
#include "pair.h"
#include "unit.h"

#define IDLE_SESSIONS 100

TEST(each_side_may_go_on_after_the_other_is_done) {
    static char bulk[MIB + 1];
    unsigned seed = 1;

    for (size_t i = 0; i < sizeof bulk; i++) {
        bulk[i] = (char)rand_r(&seed);
    }
    for (int row = 0; row < 4; row++) {
        SCOPED(pair) struct pair pair = pair_with_strict_client("example.com");
        SSL_set_max_proto_version(pair.peer, row / 2 ? TLS1_2_VERSION : TLS1_3_VERSION);
        assert_int_equal(pair_shake(&pair, MIB), 0);
        SSL_write(pair.peer, bulk, sizeof bulk);
        SSL_shutdown(pair.peer);
        if (row % 2) {
            assert_int_equal(pair_pass_all(&pair, 1000), 1);
        }
        seal_send(pair.seal, (struct span){bulk, sizeof bulk});
        seal_close(pair.seal);
        seal_close(pair.seal);
        pair_expect_at_peer(&pair, (struct span){bulk, sizeof bulk}, SSL_ERROR_ZERO_RETURN);
        assert_int_equal(pair_pass(&pair, 2 * MIB), 1);
        assert_true(span_equal(buf_span(&pair.plain), (struct span){bulk, sizeof bulk}));
    }
}

TEST(what_is_not_modern_tls_ends_the_session) {
    SCOPED(pair) struct pair old = pair_with_strict_client("example.com");
    SCOPED(pair)
    struct pair bare = pair_with_server(world.authority, "a.test", world_leaf_for("a.test"));

    SSL_set_security_level(old.peer, 0);
    SSL_set_min_proto_version(old.peer, TLS1_VERSION);
    SSL_set_max_proto_version(old.peer, TLS1_1_VERSION);
    expect_error(pair_shake(&old, MIB), &old.e, -EPROTO, "TLS 1.2 or later");

    BIO_puts(SSL_get_wbio(bare.peer), "HTTP/1.1 400 Bad Request\r\n\r\n");
    expect_error(pair_pass(&bare, KIB), &bare.e, -EPROTO, "does not speak TLS");
    seal_close(bare.seal);
    assert_int_equal(pair_pass(&bare, KIB), -EPROTO);
}

TEST(a_session_that_lost_bytes_never_says_that_it_is_done) {
    SCOPED(pair) struct pair pair = pair_with_strict_client("example.com");

    assert_int_equal(pair_shake(&pair, MIB), 0);
    pair.plain = BUF_INIT(3);
    SSL_write(pair.peer, "four", 4);
    assert_int_equal(pair_pass(&pair, KIB), -ENOBUFS);
    seal_send(pair.seal, span_of("more"));
    seal_close(pair.seal);
    pair_expect_at_peer(&pair, span_of(""), SSL_ERROR_WANT_READ);
}

static int lengthen_ticket(SSL *ssl, void *context __attribute__((unused))) {
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), (char[2000]){0}, 2000);
}

TEST(what_is_sent_in_the_midst_of_a_ticket_arrives) {
    SCOPED(pair)
    struct pair pair = pair_with_server(world.authority, "a.test", world_leaf_for("a.test"));

    SSL_CTX_set_session_ticket_cb(SSL_get_SSL_CTX(pair.peer), lengthen_ticket, NULL, NULL);
    SSL_set_max_send_fragment(pair.peer, 512);
    SSL_do_handshake(pair.peer);
    assert_int_equal(pair_pass_all(&pair, MIB), 0);
    assert_int_equal(SSL_do_handshake(pair.peer), 1);
    assert_int_equal(pair_pass(&pair, 700), 0);
    seal_send(pair.seal, span_of("one "));
    seal_send(pair.seal, span_of("two"));
    seal_close(pair.seal);
    assert_int_equal(pair_pass_all(&pair, 100), 0);
    pair_expect_at_peer(&pair, span_of("one two"), SSL_ERROR_ZERO_RETURN);
}

/* Under a sanitizer, malloc() keeps no such count. */
TEST(an_idle_session_holds_no_buffers) {
    static const char bulk[64 * KIB];
    struct seal *seals[IDLE_SESSIONS];
    size_t before = mallinfo2().uordblks;

    for (size_t i = 0; i < IDLE_SESSIONS; i++) {
        SCOPED(pair) struct pair pair = pair_with_strict_client("example.com");
        assert_int_equal(pair_shake(&pair, MIB), 0);
        SSL_write(pair.peer, bulk, sizeof bulk);
        assert_int_equal(pair_pass(&pair, MIB), 0);
        seal_send(pair.seal, (struct span){bulk, sizeof bulk});
        seals[i] = mem_take(&pair.seal);
    }
    assert_in_range((mallinfo2().uordblks - before) / IDLE_SESSIONS, 0, 20 * KIB);
    for (size_t i = 0; i < IDLE_SESSIONS; i++) {
        seal_free(seals[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_side_may_go_on_after_the_other_is_done),
        cmocka_unit_test(what_is_not_modern_tls_ends_the_session),
        cmocka_unit_test(a_session_that_lost_bytes_never_says_that_it_is_done),
        cmocka_unit_test(what_is_sent_in_the_midst_of_a_ticket_arrives),
        cmocka_unit_test(an_idle_session_holds_no_buffers),
    };
    return cmocka_run_group_tests(tests, world_make, NULL);
}
