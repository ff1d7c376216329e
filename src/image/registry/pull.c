#include "image/registry/pull.h"

#include "core/mem.h"
#include "image/limits.h"
#include "image/registry/download.h"
#include "image/registry/layers.h"

static int fetch(void *registry, const char *name, bool is_manifest, struct buf *into,
                 struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s", is_manifest ? "manifests" : "blobs", name);
    struct download download = {registry, path};

    return source_read_all(download_source(&download), into, e);
}

/* A tag has no digest to hold it to, but for the one that the registry sends with it. */
static int fetch_top(struct registry *registry, json_t **out, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(IMAGE_JSON_MAX);
    const char *named = registry->reference->digest;

    if (fetch(registry, named ? named : registry->reference->tag, true, &text, e) < 0) {
        return e->code == -EFBIG ? err_wrap(e, "its manifest") : e->code;
    }
    SCOPED(mem) char *sent = http_header(registry->http, "Docker-Content-Digest");
    const char *digest = named ? named : sent && digest_is_valid(span_of(sent)) ? sent : NULL;
    if (json_parse(buf_span(&text), out, e) < 0) {
        return err_wrap(e, "its manifest");
    }
    if (manifest_check_schema(*out, e) < 0) {
        return e->code; /* the digest of schema 1 is not that of its bytes */
    }
    if (digest && digest_verify(buf_span(&text), digest, e) < 0) {
        return err_wrap(e, "its manifest");
    }
    return 0;
}

static int pull(struct registry *registry, const char *name, const struct notifier *notifier,
                const char *label, struct err *e) {
    SCOPED(json) json_t *top = NULL;
    SCOPED(manifest) struct manifest manifest = {0};
    SCOPED(intake) struct intake *intake = NULL;

    if (registry_open(registry, e) < 0 || fetch_top(registry, &top, e) < 0 ||
        manifest_resolve(top, (struct fetcher){fetch, registry}, &manifest, e) < 0 ||
        intake_begin(buf_span(&manifest.config), manifest.count, &intake, e) < 0 ||
        layers_pull(registry, &manifest, intake, notifier, label, e) < 0) {
        return e->code;
    }
    return intake_finish(intake, name, registry->cancel, e);
}

int image_pull(const char *name, const struct http_route *route, const struct notifier *notifier,
               const struct cancel *cancel, struct err *e) {
    SCOPED(reference) struct reference reference = {0};
    SCOPED(login) struct login login = {0};
    SCOPED(registry) struct registry registry = {&reference, &login, route, cancel};
    SCOPED(mem) char *label = xasprintf("pulling %s", name);

    if (reference_parse(name, &reference, e) < 0 || intake_prepare(name, e) < 0 ||
        login_find(name, notifier, cancel, &login, e) < 0) {
        return e->code;
    }
    notify(notifier, NOTICE_PROGRESS, "%s", label);
    int r = pull(&registry, name, notifier, label, e);
    notify(notifier, NOTICE_PROGRESS_END, "%s", label);
    if (r < 0 && !cancel_is_cause(r)) {
        err_wrap(e, "pull %s", name);
    }
    return intake_conclude(r, e);
}
