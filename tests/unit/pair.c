#include "pair.h"

#include <sys/mman.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "gate/authority_certificate.h"
#include "unit.h"

struct world world;

void pair_drop(struct pair *pair) {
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

struct pair pair_with_strict_client(const char *host) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    BIO *pem = BIO_new_mem_buf(authority_certificate(world.authority), -1);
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
    assert_int_equal(seal_accept(world.authority, &target, (struct sink){write_to_peer, pair.peer},
                                 &pair.seal, &pair.e),
                     0);
    return pair;
}

struct pair pair_with_server(struct authority *ours, const char *host, X509 *leaf) {
    struct pair pair = pair_of(SSL_CTX_new(TLS_server_method()));
    struct target target = target_of(host);

    assert_true(SSL_use_cert_and_key(pair.peer, leaf, world.server_key, NULL, 1));
    X509_free(leaf);
    SSL_set_accept_state(pair.peer);
    assert_int_equal(
        seal_connect(ours, &target, (struct sink){write_to_peer, pair.peer}, &pair.seal, &pair.e),
        0);
    return pair;
}

X509 *world_leaf_for(const char *host) {
    struct target target = target_of(host);

    return certificate_new_leaf(world.root, world.root_key, world.server_key, &target);
}

int pair_pass(struct pair *pair, size_t len) {
    SCOPED(mem) char *bytes = xcalloc(1, len);
    int got = BIO_read(SSL_get_wbio(pair->peer), bytes, (int)len);

    return seal_receive(pair->seal, (struct span){bytes, (size_t)MAX(got, 0)}, &pair->plain,
                        &pair->e);
}

int pair_pass_all(struct pair *pair, size_t piece) {
    int r = 0;

    while (r == 0 && BIO_pending(SSL_get_wbio(pair->peer)) > 0) {
        r = pair_pass(pair, piece);
    }
    return r;
}

int pair_shake(struct pair *pair, size_t piece) {
    int r = 0;

    for (int flight = 0; r == 0 && flight < 4; flight++) {
        SSL_do_handshake(pair->peer);
        r = pair_pass_all(pair, piece);
    }
    assert_int_equal(seal_is_ready(pair->seal), r == 0);
    return r;
}

void pair_expect_at_peer(struct pair *pair, struct span want, int then) {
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

void expect_error(int r, const struct err *e, int code, const char *words) {
    if (r != code || !strstr(e->msg, words)) {
        fail_msg("got %d \"%s\", wanted %d \"%s\"", r, e->msg, code, words);
    }
}

void world_write_ca_file(const char *text) {
    struct err e;

    assert_int_equal(file_write(AT_FDCWD, world.ca_file, O_TRUNC, span_of(text), &e), 0);
}

int world_make(void **state __attribute__((unused))) {
    struct err e;

    setenv("SSL_CERT_FILE", "/dev/null", 1);
    setenv("SSL_CERT_DIR", "/nonexistent", 1);
    snprintf(world.ca_file, sizeof world.ca_file, "/proc/self/fd/%d",
             memfd_create("ca", MFD_CLOEXEC));
    assert_int_equal(openssl_load(&e), 0);
    world.root_key = certificate_new_key();
    world.server_key = certificate_new_key();
    world.root = certificate_new_root(world.root_key);
    world.root_pem = certificate_to_pem(world.root);
    world_write_ca_file(world.root_pem);
    return authority_new(world.ca_file, &world.authority, &e);
}
