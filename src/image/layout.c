#include "image/layout.h"

#include "base/resolve.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/strv.h"
#include "image/blob.h"
#include "image/limits.h"
#include "image/reference.h"

#define SAVED_INDEX "manifest.json"
#define OCI_INDEX "index.json"
#define OCI_MARK "oci-layout"

static bool has(int folder, const char *name) {
    struct stat st;

    return fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A root may have a manifest.json of its own. */
bool layout_is_at(int folder) {
    return (has(folder, OCI_MARK) || has(folder, SAVED_INDEX) ||
            (has(folder, OCI_INDEX) && has(folder, "blobs"))) &&
           !has(folder, "bin") && !has(folder, "usr") && !has(folder, "etc");
}

/* `docker save` makes a link of a layer that occurs twice. Returns the fd. */
static int open_within(int folder, const char *path, struct err *e) {
    SCOPED(fd)
    int fd = resolve_open(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY,
                          RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    struct stat st;

    if (fd < 0 && errno != ENOENT) {
        return err_sys(e, "%.200s", path);
    }
    return fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode)
               ? fd_take(&fd)
               : err_set(e, -EBADMSG, "the file %.200s is missing", path);
}

static int read_within(int folder, const char *path, struct buf *into, struct err *e) {
    SCOPED(fd) int fd = open_within(folder, path, e);
    if (fd < 0) {
        return fd;
    }
    int r = fd_read_all(fd, into);
    if (r == -EFBIG) {
        return err_set(e, r, "%.200s is larger than the limit of %zu MiB", path, into->max / MIB);
    }
    return r < 0 ? err_set(e, r, "%.200s: %s", path, strerror(-r)) : 0;
}

static int load_within(int folder, const char *path, json_t **out, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(IMAGE_JSON_MAX);

    if (read_within(folder, path, &text, e) < 0) {
        return e->code;
    }
    return json_parse(buf_span(&text), out, e) < 0 ? err_wrap(e, "%s", path) : 0;
}

static char *blob_path(const char *digest) {
    return xasprintf("blobs/%.*s/%s", (int)strcspn(digest, ":"), digest, digest_hex(digest));
}

static int fetch_blob(void *folder, const char *digest, bool is_manifest, struct buf *into,
                      struct err *e) {
    SCOPED(mem) char *path = blob_path(digest);

    (void)is_manifest;
    return read_within(*(int *)folder, path, into, e);
}

/* An entry of either kind of index. */
static void add_names(struct strv *names, const json_t *entry) {
    const json_t *tags = json_object_get(entry, "RepoTags");
    const json_t *notes = json_object_get(entry, "annotations");
    const char *whole = json_get_text(notes, "io.containerd.image.name");
    const char *name = *whole ? whole : json_get_text(notes, "org.opencontainers.image.ref.name");

    if (*name) {
        strv_add(names, name);
    }
    for (size_t i = 0; i < json_array_size(tags); i++) {
        if (json_is_string(json_array_get(tags, i))) {
            strv_add(names, json_string_value(json_array_get(tags, i)));
        }
    }
}

/* An OCI layout may name its images by their tags alone. */
static bool is_called(const struct strv *names, const char *wanted) {
    for (size_t i = 0; i < names->count; i++) {
        SCOPED(mem) char *name = NULL;
        if (strcmp(names->items[i], strrchr(wanted, ':') + 1) == 0 ||
            (reference_normalize(names->items[i], &name, &(struct err){0}) == 0 &&
             strcmp(name, wanted) == 0)) {
            return true;
        }
    }
    return false;
}

/* Under two names, or for two platforms. */
static bool are_one_image(const json_t *a, const json_t *b) {
    const char *key = json_object_get(a, "Config") ? "Config" : "digest";
    const json_t *platform = json_object_get(a, "platform");

    return json_equal(json_object_get(a, key), json_object_get(b, key)) ||
           (platform && !json_equal(platform, json_object_get(b, "platform")));
}

/* Adds to `chosen` the entries of that name. With none, all will do if they are one image. */
static int choose(const json_t *entries, const char *name, json_t *chosen, struct err *e) {
    SCOPED(buf) struct buf offered = BUF_INIT(600);
    SCOPED(mem) char *wanted = NULL;
    bool are_several = false;

    if (reference_normalize(name, &wanted, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < json_array_size(entries); i++) {
        SCOPED(strv) struct strv names = {0};
        json_t *entry = json_array_get(entries, i);
        add_names(&names, entry);
        if (is_called(&names, wanted)) {
            json_array_append(chosen, entry);
        }
        for (size_t j = 0; j < names.count; j++) {
            buf_printf(&offered, "%s%s", offered.len ? ", " : "", names.items[j]);
        }
        are_several |= i > 0 && !are_one_image(entry, json_array_get(entries, 0));
    }
    if (json_array_size(chosen) == 0 && are_several) {
        return err_set(e, -EBADMSG, "it holds several images. Import it under the name of one: %s",
                       offered.len ? buf_text(&offered) : "they have none, so save one alone");
    }
    if (json_array_size(chosen) == 0) {
        json_array_extend(chosen, (json_t *)entries);
    }
    return json_array_size(chosen) > 0 ? 0 : err_set(e, -EBADMSG, "its index lists no image");
}

/* An image's parts. With no descriptors, its layers are held only to the digests in its config. */
struct parts {
    struct manifest manifest;
    struct strv paths; /* of the layers */
};

static void parts_drop(struct parts *parts) {
    manifest_drop(&parts->manifest);
    strv_drop(&parts->paths);
}

static int find_oci(int folder, const char *name, struct parts *out, struct err *e) {
    SCOPED(json) json_t *index = NULL;
    SCOPED(json) json_t *narrowed = json_pack("{s:[]}", "manifests");

    if (load_within(folder, OCI_INDEX, &index, e) < 0 ||
        choose(json_object_get(index, "manifests"), name, json_object_get(narrowed, "manifests"),
               e) < 0 ||
        manifest_resolve(narrowed, (struct fetcher){fetch_blob, &folder}, &out->manifest, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < out->manifest.count; i++) {
        strv_push(&out->paths, blob_path(out->manifest.layers[i].digest));
    }
    return 0;
}

/* The config's digest is in the name of its file. */
static int check_saved_config(const char *path, struct span config, struct err *e) {
    const char *name = basename(path);
    SCOPED(mem) char *digest = xasprintf(DIGEST_DEFAULT "%.*s", (int)strcspn(name, "."), name);

    return digest_is_valid(span_of(digest)) && digest_verify(config, digest, e) < 0
               ? err_wrap(e, "its config")
               : 0;
}

static int find_saved(int folder, const char *name, struct parts *out, struct err *e) {
    SCOPED(json) json_t *index = NULL;
    SCOPED(json) json_t *chosen = json_array();
    struct buf *config = &out->manifest.config;

    if (load_within(folder, SAVED_INDEX, &index, e) < 0 || choose(index, name, chosen, e) < 0) {
        return e->code;
    }
    const json_t *entry = json_array_get(chosen, 0), *layers = json_object_get(entry, "Layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const char *path = json_string_value(json_array_get(layers, i));
        strv_add(&out->paths, path ? path : "");
    }
    *config = BUF_INIT(IMAGE_JSON_MAX);
    return read_within(folder, json_get_text(entry, "Config"), config, e) < 0
               ? e->code
               : check_saved_config(json_get_text(entry, "Config"), buf_span(config), e);
}

static int measure(int folder, const struct strv *paths, uint64_t *total, struct err *e) {
    struct stat st;

    for (size_t i = 0; i < paths->count; i++) {
        SCOPED(fd) int fd = open_within(folder, paths->items[i], e);
        if (fd < 0) {
            return fd;
        }
        *total += fstat(fd, &st) == 0 ? (uint64_t)st.st_size : 0;
    }
    return 0;
}

static int add_layer(struct intake *intake, int folder, const struct parts *parts, size_t index,
                     struct reading *reading, struct err *e) {
    SCOPED(feed)
    struct feed feed = FEED_INIT(open_within(folder, parts->paths.items[index], e), reading);
    const struct descriptor *descriptors = parts->manifest.layers;
    struct source source = feed_source(&feed);

    if (feed.fd < 0) {
        return feed.fd;
    }
    return descriptors
               ? blob_add_layer(intake, index, &descriptors[index], source, reading->cancel, e)
               : intake_add_layer(intake, index, source, reading->cancel, e);
}

int layout_import(int folder, const char *name, struct reading *reading, struct err *e) {
    SCOPED(parts) struct parts parts = {0};
    SCOPED(intake) struct intake *intake = NULL;

    /* Docker writes both. Its own index has just the platform whose layers are there. */
    if ((has(folder, SAVED_INDEX) ? find_saved : find_oci)(folder, name, &parts, e) < 0 ||
        intake_begin(buf_span(&parts.manifest.config), parts.paths.count, &intake, e) < 0 ||
        measure(folder, &parts.paths, &reading->total, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < parts.paths.count; i++) {
        if (add_layer(intake, folder, &parts, i, reading, e) < 0) {
            return e->code;
        }
    }
    return intake_finish(intake, name, reading->cancel, e);
}
