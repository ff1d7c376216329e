#include "image/manifest.h"

#include <inttypes.h>

#include "core/mem.h"
#include "image/limits.h"
#include "image/platform.h"

#define NESTING_MAX 8

void manifest_drop(struct manifest *manifest) {
    buf_drop(&manifest->config);
    free(manifest->layers);
    *manifest = (struct manifest){0};
}

static int read_descriptor(const json_t *given, uint64_t size_max, struct descriptor *out,
                           struct err *e) {
    if (!digest_is_valid(json_get_span(given, "digest"))) {
        return err_set(e, -EBADMSG, "its manifest has a digest that is malformed");
    }
    snprintf(out->digest, sizeof out->digest, "%s", json_get_text(given, "digest"));
    out->size = json_get_count(given, "size");
    return json_number_value(json_object_get(given, "size")) <= (double)size_max
               ? 0
               : err_set(e, -EFBIG, "%s is too large: the limit is %" PRIu64 " MiB", out->digest,
                         size_max / MIB);
}

int descriptor_expect_size(const struct descriptor *descriptor, uint64_t got, struct err *e) {
    return got == descriptor->size
               ? 0
               : err_set(e, -EBADMSG,
                         "it is damaged: its size is %s than the %" PRIu64
                         " bytes that go with its digest",
                         got > descriptor->size ? "more" : "less", descriptor->size);
}

static int fetch(struct fetcher fetcher, const json_t *given, bool is_manifest, struct buf *into,
                 struct err *e) {
    struct descriptor descriptor;

    if (read_descriptor(given, IMAGE_JSON_MAX, &descriptor, e) < 0) {
        return e->code;
    }
    if (fetcher.fetch(fetcher.context, descriptor.digest, is_manifest, into, e) < 0 ||
        digest_verify(buf_span(into), descriptor.digest, e) < 0 ||
        descriptor_expect_size(&descriptor, into->len, e) < 0) {
        return err_wrap(e, "its %s", is_manifest ? "manifest" : "config");
    }
    return 0;
}

/* As a signature or a bill of materials, which builders list beside the images. */
static bool is_attachment(const json_t *entry) {
    return json_object_get(json_object_get(entry, "annotations"), "vnd.docker.reference.type") ||
           span_is(json_get_span(json_object_get(entry, "platform"), "os"), "unknown");
}

static const json_t *choose(const json_t *entries, struct err *e) {
    SCOPED(buf) struct buf offered = BUF_INIT(600);
    enum platform_fit best_fit = PLATFORM_FOREIGN;
    const json_t *best = NULL;

    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *platform = json_object_get(entry, "platform");
        if (is_attachment(entry)) {
            continue;
        }
        SCOPED(mem) char *name = platform_name(platform);
        buf_printf(&offered, "%s%s", offered.len ? ", " : "", name);
        if (platform_fit(platform) > best_fit) {
            best_fit = platform_fit(platform);
            best = entry;
        }
    }
    if (!best) {
        err_set(e, -ENOEXEC, "it is not made for this machine, " PLATFORM ". On offer: %s",
                offered.len ? buf_text(&offered) : "nothing");
    }
    return best;
}

int manifest_check_schema(const json_t *document, struct err *e) {
    return json_get_count(document, "schemaVersion") == 1
               ? err_set(e, -EBADMSG,
                         "its manifest is of schema 1, which Docker too has given up. Use a newer "
                         "image")
               : 0;
}

static int check_kind(const json_t *document, struct err *e) {
    const json_t *config = json_object_get(document, "config");
    const char *type = json_get_text(config, "mediaType");

    if (!config) {
        return err_set(e, -EBADMSG, "its manifest is not that of an image");
    }
    bool is_image = !*type || strstr(type, "image.config") || strstr(type, "container.image") ||
                    strcmp(type, "application/octet-stream") == 0;
    return is_image ? 0 : err_set(e, -EBADMSG, "it is no container image, but %.100s", type);
}

static int read_image(const json_t *document, struct fetcher fetcher, struct manifest *out,
                      struct err *e) {
    const json_t *layers = json_object_get(document, "layers");

    if (check_kind(document, e) < 0) {
        return e->code;
    }
    out->config = BUF_INIT(IMAGE_JSON_MAX);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        out->layers = xgrow(out->layers, out->count++, sizeof *out->layers);
        if (read_descriptor(json_array_get(layers, i), IMAGE_BYTES_MAX, &out->layers[i], e) < 0) {
            return e->code;
        }
    }
    return fetch(fetcher, json_object_get(document, "config"), false, &out->config, e);
}

int manifest_resolve(const json_t *top, struct fetcher fetcher, struct manifest *out,
                     struct err *e) {
    SCOPED(json) json_t *fetched = NULL;
    const json_t *document = top;

    for (int depth = 0; depth < NESTING_MAX; depth++) {
        SCOPED(buf) struct buf text = BUF_INIT(IMAGE_JSON_MAX);
        const json_t *entries = json_object_get(document, "manifests");
        if (!entries) {
            return read_image(document, fetcher, out, e);
        }
        const json_t *entry = choose(entries, e);
        if (!entry || fetch(fetcher, entry, true, &text, e) < 0) {
            return e->code;
        }
        json_decref(json_take(&fetched));
        if (json_parse(buf_span(&text), &fetched, e) < 0) {
            return err_wrap(e, "its manifest");
        }
        document = fetched;
    }
    return err_set(e, -ELOOP, "its indexes are nested deeper than the limit of %d", NESTING_MAX);
}
