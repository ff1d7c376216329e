#include "image/store.h"

#include <sys/file.h>

#include "base/text.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "image/depot.h"
#include "image/digest.h"

void image_drop(struct image *image) {
    free(image->id);
    free(image->folder);
    strv_drop(&image->layers);
    strv_drop(&image->env);
    json_decref(image->config);
    fd_drop(&image->hold);
    *image = IMAGE_INIT;
}

static int unknown(const char *name, struct err *e) {
    return err_set(e, -ENOENT, "there is no image %.300s. See `hutch image list`", name);
}

static int find_by_id(const struct depot *depot, const char *name, char **hex, struct err *e) {
    SCOPED(strv) struct strv ids = {0};
    struct span start = span_of(name);

    span_skip(&start, DIGEST_DEFAULT);
    if (start.len >= IMAGE_SHORT_ID_LEN && depot_list(depot, "images", &ids, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < ids.count; i++) {
        if (span_starts(span_of(ids.items[i]), start.ptr)) {
            *hex = xstrdup(ids.items[i]);
            return 0;
        }
    }
    return unknown(name, e);
}

/* Gives the hex of its id. `file` is its link in names/, or NULL if it was found by its id. */
static int find(const struct depot *depot, const char *name, char **hex, char **file,
                struct err *e) {
    if (depot_name_file(name, file, e) < 0) {
        return e->code;
    }
    *hex = depot_read_link(depot, "names", *file);
    if (*hex) {
        return 0;
    }
    free(mem_take(file));
    return find_by_id(depot, name, hex, e);
}

static int load_record(const struct depot *depot, const char *hex, json_t **out, struct err *e) {
    SCOPED(mem) char *path = xasprintf("images/%s", hex);

    return depot_load(depot->fd, path, out, e);
}

static void add_texts(struct strv *list, const json_t *texts, const char *suffix) {
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        strv_push(list, xasprintf("%s%s", text ? text : "", suffix));
    }
}

int image_open(const char *name, struct image *out, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(mem) char *hex = NULL;
    SCOPED(mem) char *file = NULL;
    SCOPED(json) json_t *record = NULL;

    if (depot_open(DEPOT_READ, &depot, e) < 0 || find(&depot, name, &hex, &file, e) < 0) {
        return e->code == -ENOENT ? unknown(name, e) : e->code;
    }
    int r = load_record(&depot, hex, &record, e);
    if (r < 0 && r != -EBADMSG) {
        return r;
    }
    if (json_array_size(json_object_get(record, "layers")) == 0) {
        return err_set(e, -EBADMSG, "the record of %s is damaged. Pull or import it again", name);
    }
    int hold = depot_hold(&depot, "images", hex, LOCK_SH, e);
    if (hold < 0) {
        return hold;
    }
    *out = (struct image){xasprintf(DIGEST_DEFAULT "%s", hex), xasprintf("%s/layers", depot.path),
                          .config = json_incref(json_object_get(record, "config")), .hold = hold};
    add_texts(&out->layers, json_object_get(record, "layers"), "/" DEPOT_LAYER_FILES);
    add_texts(&out->env, json_object_get(record, "env"), "");
    return 0;
}

/* Relative to pins/ if both are in the data folder, which may then be moved. */
static char *way_to(const struct depot *depot, const char *real_owner) {
    SCOPED(mem)
    char *data = xmemdup(depot->path, (size_t)(strrchr(depot->path, '/') - depot->path));
    const char *within = path_within(real_owner, data);

    return within ? xasprintf("../..%s", within) : xstrdup(real_owner);
}

int image_pin(const struct image *image, const char *owner, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(strv) struct strv pins = {0};
    SCOPED(mem) char *real_owner = realpath(owner, NULL);
    char random[13];

    if (!real_owner) {
        return err_sys(e, "%s", owner);
    }
    if (depot_open(DEPOT_CHANGE, &depot, e) < 0 || depot_list(&depot, "pins", &pins, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *way = way_to(&depot, real_owner);
    for (size_t i = 0; i < pins.count; i++) {
        SCOPED(mem) char *other = depot_read_link(&depot, "pins", pins.items[i]);
        if (!other || strcmp(other, way) != 0) {
            continue;
        }
        if (span_starts(span_of(pins.items[i]), digest_hex(image->id))) {
            return 0;
        }
        SCOPED(mem) char *stale = xasprintf("pins/%s", pins.items[i]);
        unlinkat(depot.fd, stale, 0);
    }
    text_random_id(random, sizeof random);
    SCOPED(mem) char *path = xasprintf("pins/%s.%s", digest_hex(image->id), random);
    return depot_link(&depot, path, way, e);
}

static char *name_of(const char *file) {
    char *name = xstrdup(file);

    for (char *plus = name; (plus = strchr(plus, '+'));) {
        *plus = '/';
    }
    return name;
}

/* One whose record is damaged is listed too, so that it can be found and removed. */
static json_t *summarize(const struct depot *depot, const char *file, const char *hex) {
    SCOPED(mem) char *name = file ? name_of(file) : NULL;
    SCOPED(mem) char *id = xasprintf(DIGEST_DEFAULT "%s", hex);
    SCOPED(json) json_t *record = NULL;

    load_record(depot, hex, &record, &(struct err){0});
    return json_pack("{s:o, s:o, s:I, s:O?}", "name", json_text_of(name), "id", json_text_of(id),
                     "size", (json_int_t)json_get_count(record, "size"), "created",
                     json_object_get(record, "created"));
}

int image_list(json_t *images, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(strv) struct strv files = {0};
    SCOPED(strv) struct strv ids = {0};
    SCOPED(strv) struct strv named = {0};

    if (depot_open(DEPOT_READ, &depot, e) < 0) {
        return e->code == -ENOENT ? 0 : e->code;
    }
    if (depot_list(&depot, "names", &files, e) < 0 || depot_list(&depot, "images", &ids, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < files.count; i++) {
        char *hex = depot_read_link(&depot, "names", files.items[i]);
        if (hex) {
            json_array_append_new(images, summarize(&depot, files.items[i], hex));
            strv_push(&named, hex);
        }
    }
    for (size_t i = 0; i < ids.count; i++) {
        if (!strv_has(&named, ids.items[i])) {
            json_array_append_new(images, summarize(&depot, NULL, ids.items[i]));
        }
    }
    return 0;
}

int image_unname(const char *name, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(mem) char *file = NULL;

    if (depot_name_file(name, &file, e) < 0 || depot_open(DEPOT_CHANGE, &depot, e) < 0) {
        return e->code == -ENOENT ? 0 : e->code;
    }
    SCOPED(mem) char *path = xasprintf("%s/names/%s", depot.path, file);
    return unlink(path) < 0 && errno != ENOENT ? err_sys(e, "remove %s", path) : 0;
}

/* Sorts what the user has written into links to remove, and images to remove every link of. */
static int find_all(const struct depot *depot, const struct strv *names, struct strv *files,
                    struct strv *ids, struct err *e) {
    for (size_t i = 0; i < names->count; i++) {
        SCOPED(mem) char *hex = NULL;
        SCOPED(mem) char *file = NULL;
        if (find(depot, names->items[i], &hex, &file, e) < 0) {
            return e->code;
        }
        strv_add(file ? files : ids, file ? file : hex);
    }
    return 0;
}

/* Adds to `touched` the images that were meant. */
static int unname(const struct strv *names, const struct notifier *notifier, struct strv *touched,
                  struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(strv) struct strv all = {0};
    SCOPED(strv) struct strv files = {0};
    SCOPED(strv) struct strv ids = {0};

    if (depot_open(DEPOT_CHANGE, &depot, e) < 0) {
        return e->code == -ENOENT ? unknown(*names->items, e) : e->code;
    }
    if (find_all(&depot, names, &files, &ids, e) < 0 || depot_list(&depot, "names", &all, e) < 0) {
        return e->code;
    }
    strv_add_all(touched, &ids);
    for (size_t i = 0; i < all.count; i++) {
        SCOPED(mem) char *hex = depot_read_link(&depot, "names", all.items[i]);
        SCOPED(mem) char *path = xasprintf("names/%s", all.items[i]);
        SCOPED(mem) char *name = name_of(all.items[i]);
        if (hex && (strv_has(&files, all.items[i]) || strv_has(&ids, hex))) {
            if (unlinkat(depot.fd, path, 0) < 0) {
                return err_sys(e, "remove %s/%s", depot.path, path);
            }
            notify(notifier, NOTICE_INFO, "removed %s", name);
            strv_add(touched, hex);
        }
    }
    return 0;
}

int image_remove(const struct strv *names, const struct notifier *notifier, struct err *e) {
    SCOPED(strv) struct strv touched = {0};
    SCOPED(json) json_t *left = json_array();

    if (unname(names, notifier, &touched, e) < 0 || image_collect(NULL, e) < 0 ||
        image_list(left, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < json_array_size(left); i++) {
        const json_t *image = json_array_get(left, i);
        const char *hex = digest_hex(json_get_text(image, "id"));
        if (!*json_get_text(image, "name") && strv_has(&touched, hex)) {
            notify(notifier, NOTICE_INFO,
                   "the files of %.*s stay for as long as a sandbox or a workspace uses them",
                   IMAGE_SHORT_ID_LEN, hex);
        }
    }
    return 0;
}
