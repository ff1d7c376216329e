#include "gate/authority_certificate.h"

#include "base/text.h"
#include "core/mem.h"

#define ROOT_DAYS 3650
#define BACKDATED_DAYS 1 /* a remote engine has a clock of its own */
#define COMMON_NAME_MAX 64

struct extension {
    int nid;
    const char *value;
};

struct profile {
    const char *common_name;
    int days;
    struct extension extensions[7]; /* up to one of zeroes */
};

EVP_PKEY *certificate_new_key(void) {
    return openssl.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

static bool set_serial(X509 *certificate) {
    uint64_t serial;

    return openssl.RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           openssl.ASN1_INTEGER_set_uint64(openssl.X509_get_serialNumber(certificate), serial | 1);
}

static bool add_to_subject(X509 *certificate, int nid, const char *text) {
    return openssl.X509_NAME_add_entry_by_NID(openssl.X509_get_subject_name(certificate), nid,
                                              MBSTRING_ASC, (const unsigned char *)text, -1, -1, 0);
}

/* Clients go by the alternative name, so a common name that does not fit is left out. */
static bool set_names(X509 *certificate, X509 *issuer, const char *common_name) {
    return add_to_subject(certificate, NID_organizationName, "hutch") &&
           (strlen(common_name) > COMMON_NAME_MAX ||
            add_to_subject(certificate, NID_commonName, common_name)) &&
           openssl.X509_set_issuer_name(certificate, openssl.X509_get_subject_name(issuer));
}

static bool set_validity(X509 *certificate, int days) {
    ASN1_TIME *start = openssl.X509_getm_notBefore(certificate);
    ASN1_TIME *end = openssl.X509_getm_notAfter(certificate);

    return openssl.X509_time_adj_ex(start, -BACKDATED_DAYS, 0, NULL) &&
           openssl.X509_time_adj_ex(end, days, 0, NULL);
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *each) {
    X509V3_CTX context = {0};
    bool ok = true;

    openssl.X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; ok && each->value; each++) {
        X509_EXTENSION *made = openssl.X509V3_EXT_nconf_nid(NULL, &context, each->nid, each->value);
        ok = made && openssl.X509_add_ext(certificate, made, -1);
        openssl.X509_EXTENSION_free(made);
    }
    return ok;
}

/* With no `issuer`, it is its own. */
static X509 *issue(const struct profile *profile, EVP_PKEY *key, X509 *issuer,
                   EVP_PKEY *issuer_key) {
    X509 *certificate = openssl.X509_new();

    issuer = issuer ? issuer : certificate;
    if (certificate && openssl.X509_set_version(certificate, X509_VERSION_3) &&
        set_serial(certificate) && set_names(certificate, issuer, profile->common_name) &&
        set_validity(certificate, profile->days) && openssl.X509_set_pubkey(certificate, key) &&
        add_extensions(certificate, issuer, profile->extensions) &&
        openssl.X509_sign(certificate, issuer_key, openssl.EVP_sha256()) > 0) {
        return certificate;
    }
    openssl.X509_free(certificate);
    return NULL;
}

X509 *certificate_new_root(EVP_PKEY *key) {
    char id[9];

    /* Clients find an issuer by its name, and one may have been given several of ours. */
    text_random_id(id, sizeof id);
    SCOPED(mem) char *name = xasprintf("hutch sandbox %s", id);
    struct profile profile = {
        .common_name = name,
        .days = ROOT_DAYS,
        .extensions =
            {
                {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign,cRLSign"},
                {NID_subject_key_identifier, "hash"},
            },
    };
    return issue(&profile, key, NULL, key);
}

X509 *certificate_new_leaf(X509 *root, EVP_PKEY *root_key, EVP_PKEY *key,
                           const struct target *target) {
    SCOPED(mem) char *name = xasprintf("%s:%s", target->is_address ? "IP" : "DNS", target->host);
    struct profile profile = {
        .common_name = target->host,
        .days = CERTIFICATE_LEAF_DAYS,
        .extensions =
            {
                {NID_basic_constraints, "critical,CA:FALSE"},
                {NID_key_usage, "critical,digitalSignature"},
                {NID_ext_key_usage, "serverAuth"},
                {NID_subject_key_identifier, "hash"},
                {NID_authority_key_identifier, "keyid:always"},
                {NID_subject_alt_name, name},
            },
    };

    return issue(&profile, key, root, root_key);
}

char *certificate_to_pem(X509 *certificate) {
    BIO *memory = openssl.BIO_new(openssl.BIO_s_mem());
    char *bytes, *pem = NULL;

    if (memory && openssl.PEM_write_bio_X509(memory, certificate)) {
        long len = openssl.BIO_ctrl(memory, BIO_CTRL_INFO, 0, (void *)&bytes);
        pem = xmemdup(bytes, (size_t)len);
    }
    openssl.BIO_free(memory);
    return pem;
}
