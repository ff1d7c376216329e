#include "base/openssl.h"

struct openssl openssl;

static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(openssl, name)
    static const struct library_symbol symbols[] = {OPENSSL_FUNCTIONS(SYMBOL)};

    /* Its exit handler would free what a detached thread may still be using. */
    if (library_load("libssl.so.3", "libssl3", symbols, COUNT(symbols), failure) == 0 &&
        !openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL)) {
        err_set(failure, -ELIBBAD, "OpenSSL failed to start");
    }
}

int openssl_load(struct err *e) {
    static struct library_once once = LIBRARY_ONCE_INIT;

    return library_once(&once, load, e);
}

/* The first error in the queue is the cause; the rest only say who passed it on. */
const char *openssl_take_reason(void) {
    unsigned long code = openssl.ERR_get_error();
    const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
                                                : openssl.ERR_reason_error_string(code);

    openssl.ERR_clear_error();
    return code && reason ? reason : "the connection was closed";
}

SSL_CTX *openssl_new_context(const SSL_METHOD *method) {
    SSL_CTX *context = openssl.SSL_CTX_new(method);

    /* The system's configuration may ask for more. */
    if (context &&
        openssl.SSL_CTX_ctrl(context, SSL_CTRL_GET_MIN_PROTO_VERSION, 0, NULL) < TLS1_2_VERSION) {
        openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    }
    if (context) {
        openssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    }
    return context;
}

/* An address is checked against other entries of a certificate than a name, and is not sent. */
bool openssl_expect_host(SSL *ssl, const char *host) {
    openssl.SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return openssl.X509_VERIFY_PARAM_set1_ip_asc(openssl.SSL_get0_param(ssl), host) ||
           (openssl.SSL_set1_host(ssl, host) &&
            openssl.SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                             (void *)host));
}
