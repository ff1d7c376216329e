#include "gate/seal.h"

#include <pthread.h>

#include "core/mem.h"
#include "gate/authority.h"

#define RECORD_MAX (16 * KIB)
#define HELD_MAX MIB

struct seal {
    SSL *ssl;
    struct sink wire;
    struct span arriving; /* during seal_receive() */
    bool is_ready, has_failed;
    enum {
        SENDING,
        CLOSING,
        CLOSED
    } state;

    /* OpenSSL writes nothing while it has only some records of a late handshake message, such as a
     * long ticket. What is sent meanwhile waits here. */
    struct buf held;
};

/* Written once, by make_transport(). A memory BIO would copy every byte, and would stay as large as
 * it had ever been. This one reads `arriving` and writes to `wire`. */
static BIO_METHOD *transport;

static int transport_read(BIO *bio, char *into, size_t room, size_t *got) {
    struct seal *seal = openssl.BIO_get_data(bio);
    struct span bytes = span_shift(&seal->arriving, room);

    *got = bytes.len;
    if (bytes.len == 0) {
        openssl.BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
        return 0;
    }
    openssl.BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    memcpy(into, bytes.ptr, bytes.len);
    return 1;
}

static int transport_write(BIO *bio, const char *bytes, size_t len, size_t *put) {
    struct seal *seal = openssl.BIO_get_data(bio);

    sink_write(&seal->wire, (struct span){bytes, len});
    *put = len;
    return 1;
}

static long transport_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_transport(void) {
    transport = openssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "seal");
    if (transport) {
        openssl.BIO_meth_set_read_ex(transport, transport_read);
        openssl.BIO_meth_set_write_ex(transport, transport_write);
        openssl.BIO_meth_set_ctrl(transport, transport_control);
    }
}

/* NULL for what has no plainer words than OpenSSL's. */
static const char *describe_certificate(long verdict) {
    switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "is not valid yet; check this machine's clock";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "is for another host";
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return "is from an unknown authority; if that is your own, name it with --ca-file";
    default:
        return NULL;
    }
}

static int explain(struct seal *seal, struct err *e) {
    int cause = ERR_GET_REASON(openssl.ERR_peek_error());
    const char *reason = openssl_take_reason();
    long verdict = openssl.SSL_get_verify_result(seal->ssl);
    const char *fault = describe_certificate(verdict);

    seal->has_failed = true;
    if (verdict != X509_V_OK) {
        return err_set(e, -EKEYREJECTED, "its certificate %s%s", fault ? fault : "does not pass: ",
                       fault ? "" : openssl.X509_verify_cert_error_string(verdict));
    }
    if (cause == SSL_R_WRONG_VERSION_NUMBER) {
        return err_set(e, -EPROTO, "it does not speak TLS");
    }
    if (cause == SSL_R_UNSUPPORTED_PROTOCOL || cause == SSL_R_TLSV1_ALERT_PROTOCOL_VERSION) {
        return err_set(e, -EPROTO, "it does not speak TLS 1.2 or later");
    }
    return err_set(e, -EPROTO, "TLS: %s", reason);
}

/* For a call that went no further: 0 if it waits for records, 1 if no more will come. */
static int judge(struct seal *seal, int result, struct err *e) {
    int error = openssl.SSL_get_error(seal->ssl, result);

    if (error == SSL_ERROR_WANT_READ) {
        return 0;
    }
    return error == SSL_ERROR_ZERO_RETURN && seal->is_ready ? 1 : explain(seal, e);
}

static int shake_hands(struct seal *seal, struct err *e) {
    int result = openssl.SSL_do_handshake(seal->ssl);

    seal->is_ready = result == 1;
    return seal->is_ready ? 0 : judge(seal, result, e);
}

static int read_plain(struct seal *seal, struct buf *plain, struct err *e) {
    char bytes[RECORD_MAX];
    int got;

    while ((got = openssl.SSL_read(seal->ssl, bytes, sizeof bytes)) > 0) {
        if (!buf_add(plain, (struct span){bytes, (size_t)got})) {
            seal->has_failed = true;
            return err_set(e, -ENOBUFS, "TLS: more has arrived than there is room for");
        }
    }
    return judge(seal, got, e);
}

/* All of it, or none. */
static bool write_plain(struct seal *seal, struct span plain) {
    size_t put;

    openssl.ERR_clear_error();
    return plain.len == 0 || openssl.SSL_write_ex(seal->ssl, plain.ptr, plain.len, &put);
}

/* After a loss, nothing more goes out: least of all the word that the stream is whole. */
static bool is_sound(const struct seal *seal) {
    return seal->is_ready && !seal->has_failed && !seal->held.overflowed;
}

static void catch_up(struct seal *seal) {
    if (is_sound(seal) && write_plain(seal, buf_span(&seal->held))) {
        buf_drop(&seal->held);
        if (seal->state == CLOSING && openssl.SSL_shutdown(seal->ssl) >= 0) {
            seal->state = CLOSED;
        }
    }
    openssl.ERR_clear_error();
}

int seal_receive(struct seal *seal, struct span records, struct buf *plain, struct err *e) {
    if (seal->has_failed || seal->held.overflowed) {
        return err_set(e, -EPROTO, "TLS: the session has broken down");
    }
    openssl.ERR_clear_error();
    seal->arriving = records;
    int r = seal->is_ready ? 0 : shake_hands(seal, e);
    if (seal->is_ready) {
        r = read_plain(seal, plain, e);
    }
    seal->arriving = (struct span){0};
    catch_up(seal);
    return r;
}

bool seal_is_ready(const struct seal *seal) {
    return seal->is_ready;
}

void seal_send(struct seal *seal, struct span plain) {
    assert(seal->is_ready);
    if (is_sound(seal) && seal->state == SENDING &&
        (seal->held.len > 0 || !write_plain(seal, plain))) {
        buf_add(&seal->held, plain);
    }
}

void seal_close(struct seal *seal) {
    if (seal->state == SENDING) {
        seal->state = CLOSING;
        catch_up(seal);
    }
}

void seal_free(struct seal *seal) {
    if (seal) {
        openssl.SSL_free(seal->ssl);
        buf_drop(&seal->held);
        free(seal);
    }
}

/* Takes `ssl`, which may be NULL. */
static int start(SSL *ssl, struct sink wire, struct seal **out, struct err *e) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_transport);
    BIO *bio = ssl && transport ? openssl.BIO_new(transport) : NULL;
    if (!bio) {
        openssl.SSL_free(ssl);
        return err_set(e, -ELIBBAD, "start a TLS session: %s", openssl_take_reason());
    }
    struct seal *seal = xcalloc(1, sizeof *seal);
    *seal = (struct seal){.ssl = ssl, .wire = wire, .held = BUF_INIT(HELD_MAX)};
    openssl.BIO_set_data(bio, seal);
    openssl.SSL_set_bio(ssl, bio, bio);
    openssl.ERR_clear_error();
    if (shake_hands(seal, e) < 0) {
        seal_free(seal);
        return e->code;
    }
    *out = seal;
    return 0;
}

int seal_accept(struct authority *authority, const struct target *target, struct sink wire,
                struct seal **out, struct err *e) {
    return start(authority_new_server(authority, target), wire, out, e);
}

int seal_connect(struct authority *authority, const struct target *target, struct sink wire,
                 struct seal **out, struct err *e) {
    return start(authority_new_client(authority, target), wire, out, e);
}
