#include "base/roots.h"

#include <fcntl.h>

#include "base/base64.h"
#include "base/document.h"
#include "base/paths.h"
#include "core/file.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define CERTIFICATE_MAX (64 * KIB)
#define PEM_COLUMNS 64

const char *const roots_usual_paths[] = {
    "/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",   /* Fedora */
    "/etc/ssl/ca-bundle.pem",             /* SUSE */
    "/etc/ssl/cert.pem",
    NULL,
};

struct tally {
    size_t whole, broken;
};

/* A SEQUENCE that is as long as it says: a line that was lost in copying shows here. */
static bool is_whole(struct span digits) {
    SCOPED(buf) struct buf der = BUF_INIT(CERTIFICATE_MAX);

    if (digits.len % 4 != 0 || !base64_decode(&der, digits) || der.len < 4 || *der.ptr != 0x30) {
        return false;
    }
    const unsigned char *bytes = (const unsigned char *)der.ptr;
    return bytes[1] == 0x82 ? der.len == 4 + ((size_t)bytes[2] << 8 | bytes[3])
                            : bytes[1] == 0x81 && der.len == 3 + (size_t)bytes[2];
}

static void add_one(struct buf *bundle, struct span digits) {
    SCOPED(buf) struct buf pem = BUF_INIT(2 * CERTIFICATE_MAX);

    while (digits.len > 0) {
        struct span line = span_shift(&digits, PEM_COLUMNS);
        buf_printf(&pem, "%.*s\n", SPAN_ARG(line));
    }
    if (!memmem(buf_text(bundle), bundle->len, buf_text(&pem), pem.len)) {
        buf_printf(bundle, BEGIN "\n%s" END "\n", buf_text(&pem));
    }
}

/* As OpenSSL does, this takes a marker only at the start of a line. */
static struct tally add_all(struct buf *bundle, struct span text) {
    SCOPED(buf) struct buf digits = BUF_INIT(CERTIFICATE_MAX);
    struct tally tally = {0};
    bool is_inside = false;

    for (struct span line; span_split(&text, '\n', &line);) {
        if (span_starts(line, BEGIN) && span_is(span_trim(line), BEGIN)) {
            tally.broken += is_inside;
            is_inside = true;
            buf_clear(&digits);
        } else if (is_inside && span_starts(line, END) && span_is(span_trim(line), END)) {
            is_inside = false;
            if (!digits.overflowed && is_whole(buf_span(&digits))) {
                add_one(bundle, buf_span(&digits));
                tally.whole++;
            } else {
                tally.broken++;
            }
        } else if (is_inside) {
            buf_add(&digits, span_trim(line));
        } else {
            tally.broken += memmem(line.ptr, line.len, END, strlen(END)) != NULL;
        }
    }
    tally.broken += is_inside;
    return tally;
}

size_t roots_add(struct buf *bundle, struct span text) {
    return add_all(bundle, text).whole;
}

int roots_add_file(struct buf *bundle, const char *path, struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(ROOTS_MAX / 4);

    if (file_read(AT_FDCWD, path, &bytes, e) < 0) {
        return e->code;
    }
    struct span text = buf_span(&bytes);
    if (document_encoding(&text) != ENCODING_UTF8) {
        return err_set(e, -EILSEQ, "%s is UTF-16; save it as UTF-8", path);
    }
    if (span_starts(text, "\x30\x82")) {
        return err_set(e, -EINVAL,
                       "%s is DER, not PEM. Convert it: openssl x509 -inform der -in FILE -out "
                       "ca.pem",
                       path);
    }
    struct tally tally = add_all(bundle, text);
    if (tally.broken > 0) {
        return err_set(e, -EINVAL,
                       "%s has a certificate that is cut short, indented or joined to another "
                       "line; export it again, as PEM",
                       path);
    }
    return tally.whole > 0 ? 0
                           : err_set(e, -EINVAL, "%s has no certificate: no line is " BEGIN, path);
}

const char *roots_chosen_path(void) {
    const char *path = paths_getenv("CURL_CA_BUNDLE");

    return path ? path : paths_getenv("SSL_CERT_FILE");
}

static bool add_readable(struct buf *bundle, const char *path) {
    SCOPED(buf) struct buf text = BUF_INIT(ROOTS_MAX / 4);

    return file_read(AT_FDCWD, path, &text, &(struct err){0}) == 0 &&
           roots_add(bundle, buf_span(&text)) > 0;
}

void roots_add_system(struct buf *bundle) {
    const char *chosen = roots_chosen_path();
    bool found = chosen && add_readable(bundle, chosen);

    for (const char *const *path = roots_usual_paths; *path && !found; path++) {
        found = add_readable(bundle, *path);
    }
}
