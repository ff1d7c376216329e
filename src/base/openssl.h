/*
 * openssl.h - OpenSSL's functions, loaded on first use: openssl.SSL_new(context).
 *
 * Its macros cannot be used where they call a function; such calls are spelled out.
 */
#pragma once

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/library.h"

/* clang-format off */
#define OPENSSL_FUNCTIONS(X) \
    X(ASN1_INTEGER_set_uint64) \
    X(BIO_clear_flags) X(BIO_ctrl) X(BIO_free) X(BIO_get_data) X(BIO_meth_new) \
    X(BIO_meth_set_ctrl) X(BIO_meth_set_read_ex) X(BIO_meth_set_write_ex) X(BIO_new) \
    X(BIO_new_mem_buf) X(BIO_s_mem) X(BIO_set_data) X(BIO_set_flags) \
    X(ERR_clear_error) X(ERR_get_error) X(ERR_peek_error) X(ERR_reason_error_string) \
    X(EVP_DigestFinal_ex) X(EVP_DigestInit_ex) X(EVP_DigestUpdate) X(EVP_MD_CTX_free) \
    X(EVP_MD_CTX_new) X(EVP_PKEY_Q_keygen) X(EVP_PKEY_free) X(EVP_sha256) X(EVP_sha512) \
    X(OPENSSL_init_ssl) X(PEM_read_bio_X509_AUX) X(PEM_write_bio_X509) X(RAND_bytes) \
    X(SSL_CTX_ctrl) X(SSL_CTX_free) X(SSL_CTX_get_cert_store) X(SSL_CTX_load_verify_file) \
    X(SSL_CTX_new) X(SSL_CTX_set_alpn_protos) X(SSL_CTX_set_alpn_select_cb) \
    X(SSL_CTX_set_default_verify_paths) X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_options) \
    X(SSL_CTX_set_verify) X(SSL_CTX_use_PrivateKey_file) X(SSL_CTX_use_certificate_chain_file) \
    X(SSL_connect) X(SSL_ctrl) X(SSL_do_handshake) X(SSL_free) X(SSL_get0_param) \
    X(SSL_get_error) X(SSL_get_verify_result) X(SSL_new) X(SSL_read) X(SSL_set1_host) \
    X(SSL_set_accept_state) X(SSL_set_bio) X(SSL_set_connect_state) X(SSL_set_fd) \
    X(SSL_set_hostflags) X(SSL_shutdown) X(SSL_use_cert_and_key) X(SSL_write) X(SSL_write_ex) \
    X(TLS_client_method) X(TLS_server_method) \
    X(X509V3_EXT_nconf_nid) X(X509V3_set_ctx) X(X509_EXTENSION_free) \
    X(X509_NAME_add_entry_by_NID) X(X509_STORE_add_cert) X(X509_STORE_set_flags) \
    X(X509_VERIFY_PARAM_set1_ip_asc) X(X509_add_ext) X(X509_free) X(X509_get_serialNumber) \
    X(X509_get_subject_name) X(X509_getm_notAfter) X(X509_getm_notBefore) X(X509_new) \
    X(X509_set_issuer_name) X(X509_set_pubkey) X(X509_set_version) X(X509_sign) \
    X(X509_time_adj_ex) X(X509_verify_cert_error_string)
/* clang-format on */

struct openssl {
    OPENSSL_FUNCTIONS(LIBRARY_MEMBER)
};

/* Written once, by openssl_load(). */
extern struct openssl openssl;

/* From any thread, any number of times. All else here needs it to have succeeded. */
int openssl_load(struct err *e);

/* Why this thread's last call failed. Empties the queue of errors. */
const char *openssl_take_reason(void);

/* For TLS 1.2 or later, with no renegotiation. NULL if it fails. */
SSL_CTX *openssl_new_context(const SSL_METHOD *method);

/* Has a client ask for `host`, a name or an address, and hold the server's certificate to it. */
bool openssl_expect_host(SSL *ssl, const char *host);
