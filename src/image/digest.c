#include "image/digest.h"

#include "base/openssl.h"

bool digest_is_valid(struct span text) {
    size_t digits = span_skip(&text, "sha256:") ? 64 : span_skip(&text, "sha512:") ? 128 : 0;

    for (size_t i = 0; i < text.len; i++) {
        if (!text.ptr[i] || !strchr("0123456789abcdef", text.ptr[i])) {
            return false;
        }
    }
    return digits > 0 && text.len == digits;
}

int hasher_begin(struct hasher *hasher, const char *like, struct err *e) {
    bool is_long = span_starts(span_of(like), "sha512:");

    if (openssl_load(e) < 0) {
        return e->code;
    }
    hasher_drop(hasher);
    *hasher = (struct hasher){openssl.EVP_MD_CTX_new(), is_long ? "sha512:" : "sha256:"};
    const EVP_MD *method = is_long ? openssl.EVP_sha512() : openssl.EVP_sha256();
    if (!hasher->context || !openssl.EVP_DigestInit_ex(hasher->context, method, NULL)) {
        return err_set(e, -ELIBBAD, "OpenSSL cannot take a digest: %s", openssl_take_reason());
    }
    return 0;
}

void hasher_add(struct hasher *hasher, struct span bytes) {
    openssl.EVP_DigestUpdate(hasher->context, bytes.ptr, bytes.len);
}

void hasher_end(struct hasher *hasher, char out[DIGEST_SIZE]) {
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned len = 0;

    openssl.EVP_DigestFinal_ex(hasher->context, sum, &len);
    out += snprintf(out, DIGEST_SIZE, "%s", hasher->algorithm);
    for (unsigned i = 0; i < len; i++) {
        out += snprintf(out, 3, "%02x", sum[i]);
    }
}

void hasher_drop(struct hasher *hasher) {
    if (hasher->context) {
        openssl.EVP_MD_CTX_free(hasher->context);
    }
    *hasher = (struct hasher){0};
}

int digest_of(struct span bytes, const char *like, char out[DIGEST_SIZE], struct err *e) {
    SCOPED(hasher) struct hasher hasher = {0};

    if (hasher_begin(&hasher, like, e) < 0) {
        return e->code;
    }
    hasher_add(&hasher, bytes);
    hasher_end(&hasher, out);
    return 0;
}

int digest_expect(const char *got, const char *wanted, struct err *e) {
    return strcmp(got, wanted) == 0
               ? 0
               : err_set(e, -EBADMSG, "it is damaged: its digest is %s and should be %s", got,
                         wanted);
}

int digest_verify(struct span bytes, const char *wanted, struct err *e) {
    char got[DIGEST_SIZE];

    return digest_of(bytes, wanted, got, e) < 0 ? e->code : digest_expect(got, wanted, e);
}
