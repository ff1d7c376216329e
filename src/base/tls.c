#include "base/tls.h"

#include <pthread.h>
#include <sys/socket.h>

#include "base/openssl.h"
#include "core/fd.h"
#include "core/mem.h"

#define HANDSHAKE_PATIENCE_MS 10000
#define RECORD_MAX (16 * KIB)

/* Bytes on their way in one direction. */
struct parcel {
    char bytes[RECORD_MAX];
    struct span left;
};

struct relay {
    SSL *ssl;
    struct pollfd secure, plain; /* `events` gathers what the steps of one round wait for */
    int complaints;
    struct parcel up, down;
};

enum step {
    STEP_ENDED,
    STEP_WAITS,
    STEP_MOVED,
};

static void relay_drop(struct relay **relay) {
    if (*relay) {
        openssl.SSL_free((*relay)->ssl);
        fd_drop(&(*relay)->complaints);
        fd_drop(&(*relay)->secure.fd);
        fd_drop(&(*relay)->plain.fd);
        free(*relay);
    }
}

static int configure(SSL_CTX *context, const struct tls_client *client, struct err *e) {
    openssl.SSL_CTX_set_verify(context, client->unverified ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                               NULL);
    if (!client->authorities) {
        openssl.SSL_CTX_set_default_verify_paths(context);
    } else if (!openssl.SSL_CTX_load_verify_file(context, client->authorities)) {
        return err_set(e, -EINVAL, "%s: %s", client->authorities, openssl_take_reason());
    }
    if (!client->certificate) {
        return 0;
    }
    if (!openssl.SSL_CTX_use_certificate_chain_file(context, client->certificate)) {
        return err_set(e, -EINVAL, "%s: %s", client->certificate, openssl_take_reason());
    }
    if (!openssl.SSL_CTX_use_PrivateKey_file(context, client->key, SSL_FILETYPE_PEM)) {
        return err_set(e, -EINVAL, "%s: %s", client->key, openssl_take_reason());
    }
    return 0;
}

static int prepare(struct relay *relay, const struct tls_client *client, struct err *e) {
    SSL_CTX *context = openssl_new_context(openssl.TLS_client_method());

    int r =
        context ? configure(context, client, e) : err_set(e, -ELIBBAD, "%s", openssl_take_reason());
    if (r == 0 && !((relay->ssl = openssl.SSL_new(context)) &&
                    openssl.SSL_set_fd(relay->ssl, relay->secure.fd) &&
                    openssl_expect_host(relay->ssl, client->host))) {
        r = err_set(e, -EINVAL, "%s", openssl_take_reason());
    }
    openssl.SSL_CTX_free(context);
    openssl.ERR_clear_error();
    return r;
}

/* What the result of an OpenSSL call comes to. */
static enum step judge_secure(struct relay *relay, int result) {
    int error = openssl.SSL_get_error(relay->ssl, result);

    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
        relay->secure.events |= error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        return STEP_WAITS;
    }
    return result > 0 ? STEP_MOVED : STEP_ENDED;
}

static enum step judge_plain(struct relay *relay, ssize_t result, short event) {
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
        relay->plain.events = (short)(relay->plain.events | event);
        return STEP_WAITS;
    }
    return result > 0 ? STEP_MOVED : STEP_ENDED;
}

static int shake_hands(struct relay *relay, const struct tls_client *client,
                       const struct cancel *cancel, struct err *e) {
    int64_t deadline_ms = clock_deadline_ms(HANDSHAKE_PATIENCE_MS);
    enum step step;

    while ((step = judge_secure(relay, openssl.SSL_connect(relay->ssl))) == STEP_WAITS) {
        int ready = cancel_poll(cancel, &relay->secure, 1, deadline_ms, e);
        if (ready <= 0) {
            return ready < 0 ? ready : err_set(e, -ETIMEDOUT, "the TLS handshake timed out");
        }
        relay->secure.events = 0;
    }
    if (step == STEP_MOVED) {
        return 0;
    }
    const char *reason = openssl_take_reason();
    long verdict = openssl.SSL_get_verify_result(relay->ssl);
    if (verdict != X509_V_OK && !client->unverified) {
        return err_set(e, -EKEYREJECTED, "its certificate does not pass against %s: %s",
                       client->authorities ? client->authorities : "the system's authorities",
                       openssl.X509_verify_cert_error_string(verdict));
    }
    return err_set(e, -EPROTO, "TLS: %s", reason);
}

static enum step step_up(struct relay *relay) {
    struct parcel *up = &relay->up;

    if (up->left.len == 0) {
        ssize_t got = recv(relay->plain.fd, up->bytes, sizeof up->bytes, MSG_DONTWAIT);
        up->left = (struct span){up->bytes, (size_t)MAX(got, 0)};
        return judge_plain(relay, got, POLLIN);
    }
    if (judge_secure(relay, openssl.SSL_write(relay->ssl, up->bytes, (int)up->left.len)) ==
        STEP_WAITS) {
        return STEP_WAITS;
    }
    /* A server that has gone is noticed on the reading side, after what it had still sent. */
    openssl.ERR_clear_error();
    up->left.len = 0;
    return STEP_MOVED;
}

static enum step step_down(struct relay *relay) {
    struct parcel *down = &relay->down;

    if (down->left.len > 0) {
        ssize_t put =
            send(relay->plain.fd, down->left.ptr, down->left.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        span_shift(&down->left, (size_t)MAX(put, 0));
        return judge_plain(relay, put, POLLOUT);
    }
    int got = openssl.SSL_read(relay->ssl, down->bytes, sizeof down->bytes);
    down->left = (struct span){down->bytes, (size_t)MAX(got, 0)};
    enum step step = judge_secure(relay, got);
    if (step == STEP_ENDED) {
        dprintf(relay->complaints, "TLS: %s", openssl_take_reason());
    }
    return step;
}

static void *run_relay(void *taken) {
    SCOPED(relay) struct relay *relay = taken;

    for (;;) {
        relay->secure.events = relay->plain.events = 0;
        enum step up = step_up(relay);
        enum step down = step_down(relay);
        if (up == STEP_ENDED || down == STEP_ENDED) {
            break;
        }
        if (up == STEP_WAITS && down == STEP_WAITS) {
            /* poll() reports a hang-up even to those who asked for nothing, and would spin. */
            struct pollfd fds[] = {relay->plain, relay->secure};
            if (poll(fds, relay->secure.events ? 2 : 1, -1) > 0 && !fds[0].events &&
                fds[0].revents) {
                break;
            }
        }
    }
    openssl.SSL_shutdown(relay->ssl);
    return NULL;
}

int tls_connect(const struct tls_client *client, int fd, int complaints,
                const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int secure = fd;
    pthread_t thread;
    int pair[2];

    if (openssl_load(e) < 0) {
        return e->code;
    }
    if (fd_set_nonblocking(secure) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "make a socket pair");
    }
    SCOPED(fd) int callers = pair[0];
    SCOPED(relay) struct relay *relay = xcalloc(1, sizeof *relay);
    relay->secure.fd = fd_take(&secure);
    relay->plain.fd = pair[1];
    relay->complaints = fcntl(complaints, F_DUPFD_CLOEXEC, 0);
    if (prepare(relay, client, e) < 0 || shake_hands(relay, client, cancel, e) < 0) {
        return e->code;
    }
    errno = pthread_create(&thread, NULL, run_relay, relay);
    if (errno) {
        return err_sys(e, "start a thread");
    }
    relay = NULL;
    pthread_detach(thread);
    return fd_take(&callers);
}
