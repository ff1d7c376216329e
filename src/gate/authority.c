#include "gate/authority.h"

#include <fcntl.h>
#include <time.h>

#include "core/file.h"
#include "core/mem.h"
#include "gate/authority_certificate.h"

#define CA_FILE_MAX (8 * MIB)
#define LEAF_KEEP_S (CERTIFICATE_LEAF_DAYS / 2 * 24 * 60 * 60)

/* As ALPN has it, with its length in front. */
static const unsigned char protocol[] = {8, 'h', 't', 't', 'p', '/', '1', '.', '1'};

struct leaf {
    char host[NETWORK_NAME_MAX + 1];
    X509 *certificate;
    time_t made_s;
};

struct authority {
    EVP_PKEY *key, *leaf_key;
    X509 *root;
    char *pem;
    SSL_CTX *server, *client;
    bool has_system_roots;
    struct leaf leaves[AUTHORITY_LEAVES_MAX]; /* a ring */
    size_t leaves_made;
};

void authority_free(struct authority *authority) {
    if (!authority) {
        return;
    }
    for (size_t i = 0; i < COUNT(authority->leaves); i++) {
        openssl.X509_free(authority->leaves[i].certificate);
    }
    openssl.SSL_CTX_free(authority->server);
    openssl.SSL_CTX_free(authority->client);
    openssl.X509_free(authority->root);
    openssl.EVP_PKEY_free(authority->key);
    openssl.EVP_PKEY_free(authority->leaf_key);
    free(authority->pem);
    free(authority);
}

/* A client that offers only others, such as HTTP/1.0, is left to decide whether to go on. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *offers, unsigned len, void *context) {
    (void)ssl, (void)context;
    for (size_t at = 0; at + sizeof protocol <= len; at += 1U + offers[at]) {
        if (memcmp(offers + at, protocol, sizeof protocol) == 0) {
            *chosen = protocol + 1;
            *chosen_len = protocol[0];
            return SSL_TLSEXT_ERR_OK;
        }
    }
    return SSL_TLSEXT_ERR_NOACK;
}

/* No session is resumed, so none is remembered, and an idle one gives its buffers back. */
static SSL_CTX *new_context(const SSL_METHOD *method) {
    SSL_CTX *context = openssl_new_context(method);

    if (context) {
        openssl.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, NULL);
        openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
        openssl.SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        openssl.SSL_CTX_set_num_tickets(context, 0);
    }
    return context;
}

static bool make_contexts(struct authority *authority) {
    authority->server = new_context(openssl.TLS_server_method());
    authority->client = new_context(openssl.TLS_client_method());
    if (!authority->server || !authority->client) {
        return false;
    }
    openssl.SSL_CTX_set_alpn_select_cb(authority->server, choose_protocol, NULL);
    openssl.SSL_CTX_set_verify(authority->client, SSL_VERIFY_PEER, NULL);

    /* What a company hands out need not be a root. */
    openssl.X509_STORE_set_flags(openssl.SSL_CTX_get_cert_store(authority->client),
                                 X509_V_FLAG_PARTIAL_CHAIN);
    return openssl.SSL_CTX_set_alpn_protos(authority->client, protocol, sizeof protocol) == 0;
}

static bool make_root(struct authority *authority) {
    authority->key = certificate_new_key();
    authority->leaf_key = authority->key ? certificate_new_key() : NULL;
    authority->root = authority->leaf_key ? certificate_new_root(authority->key) : NULL;
    authority->pem = authority->root ? certificate_to_pem(authority->root) : NULL;
    return authority->pem;
}

/* Takes the next PEM block off `text`, wherever in a line it starts: in files that were joined, it
 * may follow a byte order mark. */
static bool next_block(struct span *text, struct span *block) {
    static const char begin[] = "-----BEGIN ";
    const char *start = memmem(text->ptr, text->len, begin, strlen(begin));

    if (!start) {
        return false;
    }
    span_shift(text, (size_t)(start - text->ptr));
    const char *next = memmem(start + 1, text->len - 1, begin, strlen(begin));
    *block = span_shift(text, next ? (size_t)(next - start) : text->len);
    return true;
}

static bool believe_block(X509_STORE *store, struct span block) {
    BIO *memory = openssl.BIO_new_mem_buf(block.ptr, (int)block.len);

    /* With no password given, a block that claims to be encrypted would bring up a prompt. */
    X509 *certificate = memory ? openssl.PEM_read_bio_X509_AUX(memory, NULL, NULL, "") : NULL;
    bool ok = certificate && openssl.X509_STORE_add_cert(store, certificate);

    openssl.X509_free(certificate);
    openssl.BIO_free(memory);
    openssl.ERR_clear_error();
    return ok;
}

static int believe_file(X509_STORE *store, const char *path, struct err *e) {
    SCOPED(buf) struct buf file = BUF_INIT(CA_FILE_MAX);
    struct span block;
    size_t count = 0;

    if (file_read(AT_FDCWD, path, &file, e) < 0) {
        return err_wrap(e, "read the CA file");
    }
    for (struct span text = buf_span(&file); next_block(&text, &block);) {
        if (!span_starts(block, "-----BEGIN CERTIFICATE-") &&
            !span_starts(block, "-----BEGIN TRUSTED CERTIFICATE-")) {
            continue;
        }
        count++;
        if (!believe_block(store, block)) {
            return err_set(e, -EINVAL, "certificate %zu in the CA file %s is damaged", count, path);
        }
    }
    if (count == 0) {
        return err_set(e, -EINVAL,
                       "the CA file %s holds no PEM certificate; if it is DER, convert it with "
                       "`openssl x509 -inform der`",
                       path);
    }
    return 0;
}

int authority_new(const char *ca_file, struct authority **out, struct err *e) {
    int r = openssl_load(e);

    if (r < 0) {
        return r;
    }
    struct authority *authority = xcalloc(1, sizeof *authority);
    if (!make_contexts(authority) || !make_root(authority)) {
        r = err_set(e, -ELIBBAD, "make the sandbox's authority: %s", openssl_take_reason());
    } else if (*ca_file) {
        r = believe_file(openssl.SSL_CTX_get_cert_store(authority->client), ca_file, e);
    }
    if (r < 0) {
        authority_free(authority);
        return r;
    }
    *out = authority;
    return 0;
}

const char *authority_certificate(const struct authority *authority) {
    return authority->pem;
}

/* The authority keeps it. */
static X509 *find_leaf(struct authority *authority, const struct target *target) {
    time_t now_s = time(NULL);

    for (size_t i = 0; i < COUNT(authority->leaves); i++) {
        const struct leaf *leaf = &authority->leaves[i];
        if (leaf->certificate && strcmp(leaf->host, target->host) == 0 && now_s >= leaf->made_s &&
            now_s - leaf->made_s < LEAF_KEEP_S) {
            return leaf->certificate;
        }
    }
    struct leaf *leaf = &authority->leaves[authority->leaves_made++ % COUNT(authority->leaves)];
    openssl.X509_free(leaf->certificate);
    memcpy(leaf->host, target->host, sizeof leaf->host);
    leaf->made_s = now_s;
    leaf->certificate =
        certificate_new_leaf(authority->root, authority->key, authority->leaf_key, target);
    return leaf->certificate;
}

SSL *authority_new_server(struct authority *authority, const struct target *target) {
    X509 *leaf = find_leaf(authority, target);
    SSL *ssl = leaf ? openssl.SSL_new(authority->server) : NULL;

    if (!ssl || !openssl.SSL_use_cert_and_key(ssl, leaf, authority->leaf_key, NULL, 1)) {
        openssl.SSL_free(ssl);
        return NULL;
    }
    openssl.SSL_set_accept_state(ssl);
    return ssl;
}

SSL *authority_new_client(struct authority *authority, const struct target *target) {
    if (!authority->has_system_roots) {
        authority->has_system_roots = openssl.SSL_CTX_set_default_verify_paths(authority->client);
    }
    SSL *ssl = openssl.SSL_new(authority->client);
    if (!ssl || !openssl_expect_host(ssl, target->host)) {
        openssl.SSL_free(ssl);
        return NULL;
    }
    openssl.SSL_set_connect_state(ssl);
    return ssl;
}
