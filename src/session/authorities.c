#include "session/authorities.h"

#include "base/roots.h"
#include "sandbox/files.h"

#define FOLDER GUEST_SCRATCH "/tls"
#define BUNDLE FOLDER "/ca-bundle.pem"
#define PATIENCE_MS 30000

/* Each names a bundle. */
static const char *const variables[] = {
    "SSL_CERT_FILE", /* OpenSSL, and so Python and Ruby; Go, uv, rustup */
    "CURL_CA_BUNDLE",      "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS", "PIP_CERT",           "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",       "DENO_CERT",          "NIX_SSL_CERT_FILE",
    "CONDA_SSL_VERIFY",    "HEX_CACERTS_PATH",   "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
};

/* These take it only from a file of settings. Ours stands in for the one that they would read. */
static const struct settings_file {
    const char *variable, *usual_path, *path, *line;
} settings_files[] = {
    {"APT_CONFIG", NULL, FOLDER "/apt.conf", "Acquire::https::CAInfo \"" BUNDLE "\";"},
    {"SYSTEM_WGETRC", "/etc/wgetrc", FOLDER "/wgetrc", "ca_certificate = " BUNDLE},
};

/* An unreadable file counts as empty. If the sandbox is at fault, the next write says so. */
static void read_if_there(const struct sandbox *sandbox, const char *path,
                          const struct cancel *cancel, struct buf *text) {
    if (path && *path == '/' &&
        sandbox_read_all(sandbox, path, text, cancel, &(struct err){0}) < 0) {
        buf_clear(text);
    }
}

static bool add_from(const struct sandbox *sandbox, const char *path, const struct cancel *cancel,
                     struct buf *bundle) {
    SCOPED(buf) struct buf text = BUF_INIT(MIB);

    read_if_there(sandbox, path, cancel, &text);
    return roots_add(bundle, buf_span(&text)) > 0;
}

/* Whatever the image believed, it goes on believing. */
static void add_images_roots(const struct sandbox *sandbox, const struct cancel *cancel,
                             struct buf *bundle) {
    SCOPED(strv) struct strv seen = {0};

    for (const char *const *path = roots_usual_paths; *path; path++) {
        strv_add(&seen, *path);
        if (add_from(sandbox, *path, cancel, bundle)) {
            break;
        }
    }
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *path = strv_getenv(&sandbox->guest.env, variables[i]);
        if (path && !strv_has(&seen, path)) {
            strv_add(&seen, path);
            add_from(sandbox, path, cancel, bundle);
        }
    }
}

static int write_settings(const struct sandbox *sandbox, const struct settings_file *file,
                          const struct cancel *cancel, struct err *e) {
    SCOPED(buf) struct buf theirs = BUF_INIT(MIB);
    SCOPED(buf) struct buf ours = BUF_INIT(2 * MIB);
    const char *chosen = strv_getenv(&sandbox->guest.env, file->variable);

    read_if_there(sandbox, chosen ? chosen : file->usual_path, cancel, &theirs);
    buf_printf(&ours, "%s\n%s\n", buf_text(&theirs), file->line);
    return sandbox_write(sandbox, file->path, buf_span(&ours), cancel, e);
}

static int install(const struct sandbox *sandbox, struct span company_roots,
                   const struct cancel *cancel, struct err *e) {
    SCOPED(buf) struct buf bundle = BUF_INIT(ROOTS_MAX);

    roots_add(&bundle, span_of(sandbox->started.authority));
    roots_add(&bundle, company_roots);
    roots_add_system(&bundle); /* many images have none */
    add_images_roots(sandbox, cancel, &bundle);
    int r = sandbox_write(sandbox, BUNDLE, buf_span(&bundle), cancel, e);
    for (size_t i = 0; i < COUNT(settings_files) && r == 0; i++) {
        r = write_settings(sandbox, &settings_files[i], cancel, e);
    }
    return r;
}

static void point_at_files(struct strv *env) {
    for (size_t i = 0; i < COUNT(variables); i++) {
        strv_setenv(env, variables[i], BUNDLE);
    }
    for (size_t i = 0; i < COUNT(settings_files); i++) {
        strv_setenv(env, settings_files[i].variable, settings_files[i].path);
    }
}

int authorities_install(struct sandbox *sandbox, struct span company_roots,
                        const struct cancel *cancel, struct err *e) {
    struct cancel limited = cancel_within(cancel, PATIENCE_MS);
    bool has_roots = sandbox->is_joined ? *sandbox->network.ca_file : company_roots.len > 0;

    if (!*sandbox->started.authority && !has_roots) {
        return 0;
    }
    if (sandbox->is_joined || install(sandbox, company_roots, &limited, e) == 0) {
        point_at_files(&sandbox->guest.env);
        return 0;
    }
    return cancel_check(cancel, e) < 0
               ? e->code
               : err_set(e, -EIO, "write the certificates in " FOLDER ": %s", e->msg);
}
