#include <sys/file.h>

#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/removal.h"
#include "image/depot.h"
#include "image/store.h"

static int add_named(const struct depot *depot, struct strv *ids, struct err *e) {
    SCOPED(strv) struct strv files = {0};

    if (depot_list(depot, "names", &files, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < files.count; i++) {
        char *hex = depot_read_link(depot, "names", files.items[i]);
        if (hex) {
            strv_push(ids, hex);
        }
    }
    return 0;
}

static int add_pinned(const struct depot *depot, struct strv *ids, struct err *e) {
    SCOPED(strv) struct strv pins = {0};

    if (depot_list(depot, "pins", &pins, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < pins.count; i++) {
        SCOPED(mem) char *path = xasprintf("pins/%s", pins.items[i]);
        if (faccessat(depot->fd, path, F_OK, 0) < 0 && (errno == ENOENT || errno == ENOTDIR)) {
            unlinkat(depot->fd, path, 0);
        } else {
            strv_push(ids, xmemdup(pins.items[i], strcspn(pins.items[i], ".")));
        }
    }
    return 0;
}

static bool is_unused(const struct depot *depot, const char *folder, const char *name) {
    SCOPED(fd) int fd = depot_hold(depot, folder, name, LOCK_EX, &(struct err){0});

    return fd >= 0 && flock(fd, LOCK_UN) == 0;
}

/* Removes the record, or adds its layers to those that are needed. */
static int judge_record(const struct depot *depot, const char *hex, bool is_wanted, json_t *needed,
                        struct err *e) {
    SCOPED(mem) char *path = xasprintf("images/%s", hex);
    SCOPED(json) json_t *record = NULL;

    if (!is_wanted && is_unused(depot, "images", hex)) {
        return remove_tree(depot->fd, path, NULL, e);
    }
    if (depot_load(depot->fd, path, &record, e) < 0 && e->code != -EBADMSG) {
        return e->code;
    }
    const json_t *layers = json_object_get(record, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_object_set(needed, json_string_value(json_array_get(layers, i)), json_true());
    }
    return 0;
}

/* Moves to tmp/ the layers that nothing needs. */
static int condemn(const struct depot *depot, struct err *e) {
    SCOPED(strv) struct strv wanted = {0};
    SCOPED(strv) struct strv ids = {0};
    SCOPED(strv) struct strv layers = {0};
    SCOPED(json) json_t *needed = json_object();

    if (add_named(depot, &wanted, e) < 0 || add_pinned(depot, &wanted, e) < 0 ||
        depot_list(depot, "images", &ids, e) < 0 || depot_list(depot, "layers", &layers, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < ids.count; i++) {
        if (judge_record(depot, ids.items[i], strv_has(&wanted, ids.items[i]), needed, e) < 0) {
            return e->code;
        }
    }
    for (size_t i = 0; i < layers.count; i++) {
        const char *name = layers.items[i];
        if (json_object_get(needed, name) || !is_unused(depot, "layers", name)) {
            continue;
        }
        char random[21];
        text_random_id(random, sizeof random);
        SCOPED(mem) char *from = xasprintf("layers/%s", name);
        SCOPED(mem) char *to = xasprintf("tmp/%s", random);
        if (renameat(depot->fd, from, depot->fd, to) < 0) {
            return err_sys(e, "move %s/%s", depot->path, from);
        }
    }
    return 0;
}

/* Removing takes long, so it is done with no lock but that of the folder itself. */
static int sweep(const char *name, uint64_t *freed_bytes, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;

    if (depot_open(DEPOT_CHANGE, &depot, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *path = xasprintf("%s/tmp/%s", depot.path, name);
    if (unlink(path) == 0) {
        return 0; /* depot_save() was killed */
    }
    SCOPED(fd) int fd = depot_hold(&depot, "tmp", name, LOCK_EX, e);
    if (fd < 0) {
        return fd == -EWOULDBLOCK || fd == -ENOENT ? 0 : fd;
    }
    if (access(path, F_OK) < 0) {
        return 0; /* another collector has just finished with it */
    }
    depot_drop(&depot);
    return remove_tree(AT_FDCWD, path, freed_bytes, e);
}

int image_collect(uint64_t *freed_bytes, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(strv) struct strv litter = {0};
    int r = 0;

    if (depot_open(DEPOT_CHANGE, &depot, e) < 0) {
        return e->code == -ENOENT ? 0 : e->code;
    }
    if (condemn(&depot, e) < 0 || depot_list(&depot, "tmp", &litter, e) < 0) {
        return e->code;
    }
    depot_drop(&depot);
    for (size_t i = 0; r == 0 && i < litter.count; i++) {
        r = sweep(litter.items[i], freed_bytes, e);
    }
    return r;
}
