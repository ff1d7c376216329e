#include "image/intake.h"

#include "core/mem.h"
#include "image/depot.h"
#include "image/flush.h"
#include "image/mend.h"
#include "image/platform.h"
#include "image/store.h"

struct intake {
    char id[DIGEST_SIZE];
    json_t *config;
    const json_t *diff_ids;
    struct budget budget;
    struct slot layers[IMAGE_LAYERS_MAX + 1]; /* its own, and after them the one of mend.h */
    size_t count;                             /* of its own */
};

int intake_prepare(const char *name, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(mem) char *file = NULL;

    if (depot_name_file(name, &file, e) < 0 || depot_open(DEPOT_CREATE, &depot, e) < 0) {
        return depot_explain(e);
    }
    depot_drop(&depot);
    /* A layer that no record has may not have reached the disk before a power cut. */
    image_collect(NULL, &(struct err){0});
    return 0;
}

int intake_conclude(int result, struct err *e) {
    image_collect(NULL, &(struct err){0});
    return result < 0 ? depot_explain(e) : 0;
}

static int check_layers(const json_t *diff_ids, size_t count, struct err *e) {
    if (count > IMAGE_LAYERS_MAX) {
        return err_set(e, -EFBIG, "it has %zu layers, and the limit is %d", count,
                       IMAGE_LAYERS_MAX);
    }
    if (json_array_size(diff_ids) != count) {
        return err_set(e, -EBADMSG, "its manifest has %zu layers, and its config %zu", count,
                       json_array_size(diff_ids));
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_array_get(diff_ids, i);
        if (!digest_is_valid((struct span){json_string_value(id), json_string_length(id)})) {
            return err_set(e, -EBADMSG, "its config has a layer's digest that is malformed");
        }
    }
    return count > 0 ? 0 : err_set(e, -EBADMSG, "it has no layers");
}

int intake_begin(struct span config, size_t layer_count, struct intake **out, struct err *e) {
    SCOPED(intake) struct intake *intake = xcalloc(1, sizeof *intake);

    intake->layers[0] = SLOT_INIT;
    if (json_parse(config, &intake->config, e) < 0) {
        return err_wrap(e, "its config");
    }
    intake->diff_ids = json_object_get(json_object_get(intake->config, "rootfs"), "diff_ids");
    if (platform_check(intake->config, e) < 0 ||
        check_layers(intake->diff_ids, layer_count, e) < 0 ||
        digest_of(config, DIGEST_DEFAULT, intake->id, e) < 0) {
        return e->code;
    }
    while (intake->count < layer_count) {
        intake->layers[++intake->count] = SLOT_INIT;
    }
    *out = mem_take(&intake);
    return 0;
}

void intake_drop(struct intake **intake) {
    if (!*intake) {
        return;
    }
    for (size_t i = 0; i <= (*intake)->count; i++) {
        slot_drop(&(*intake)->layers[i]);
    }
    json_decref((*intake)->config);
    free(*intake);
}

int intake_add_layer(struct intake *intake, size_t index, struct source source,
                     const struct cancel *cancel, struct err *e) {
    struct slot *slot = &intake->layers[index];

    int r = slot_claim(slot, json_string_value(json_array_get(intake->diff_ids, index)), cancel, e);
    if (r > 0) {
        r = slot_unpack(slot, source, &intake->budget, cancel, e) < 0 ? e->code
                                                                      : slot_commit(slot, e);
    }
    if (r < 0) {
        slot_drop(slot);
        return cancel_is_cause(r) ? r : err_wrap(e, "layer %zu", index + 1);
    }
    return 0;
}

int intake_adopt_layer(struct intake *intake, size_t index, struct slot *draft, struct err *e) {
    intake->layers[index] = *draft;
    *draft = SLOT_INIT;
    return slot_commit(&intake->layers[index], e);
}

/* overlayfs pays no heed to a root that is opaque, so the layers below one are left out. */
static size_t lowest_visible(const struct intake *intake) {
    size_t index = intake->count - 1;

    while (index > 0 && !plot_is_opaque(intake->layers[index].fd, DEPOT_LAYER_FILES)) {
        index--;
    }
    return index;
}

/* It is filed under the image's id, as the others are under their tars' digests. */
static int add_mending(struct intake *intake, size_t lowest, const struct cancel *cancel,
                       struct err *e) {
    struct slot *slot = &intake->layers[intake->count];

    int r = slot_claim(slot, intake->id, cancel, e);
    if (r <= 0) {
        return r;
    }
    r = mend(intake->layers + lowest, intake->count - lowest, slot, e);
    if (r > 0) {
        return slot_commit(slot, e);
    }
    slot_drop(slot);
    return r;
}

static json_t *kept_of(const json_t *config) {
    return json_pack("{s:O*, s:O*, s:O*}", "User", json_object_get(config, "User"), "WorkingDir",
                     json_object_get(config, "WorkingDir"), "Entrypoint",
                     json_object_get(config, "Entrypoint"));
}

static json_t *describe(const struct intake *intake, size_t lowest) {
    const json_t *config = json_object_get(intake->config, "config");
    const json_t *given = json_object_get(config, "Env");
    json_t *layers = json_array(), *env = json_array();
    uint64_t bytes = 0;

    for (size_t i = lowest; i <= intake->count && intake->layers[i].fd >= 0; i++) {
        json_array_append_new(layers, json_string(intake->layers[i].name));
        bytes += intake->layers[i].bytes;
    }
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *text = json_string_value(json_array_get(given, i));
        if (text && *text != '=' && strchr(text, '=')) {
            json_array_append_new(env, json_text_of(text));
        }
    }
    struct span created = span_head(json_get_span(intake->config, "created"), 64);
    return json_pack("{s:o, s:o, s:o, s:I, s:o}", "layers", layers, "env", env, "config",
                     kept_of(config), "size", (json_int_t)bytes, "created",
                     created.len ? json_text(created) : json_null());
}

/* A record that is sound is never replaced, since others hold that very file. */
static int file_record(const struct intake *intake, const json_t *record, const char *name,
                       struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(mem) char *path = xasprintf("images/%s", digest_hex(intake->id));
    SCOPED(mem) char *file = NULL;
    SCOPED(json) json_t *present = NULL;

    if (depot_name_file(name, &file, e) < 0 || depot_open(DEPOT_CHANGE, &depot, e) < 0) {
        return e->code;
    }
    depot_load(depot.fd, path, &present, e);
    if (!json_equal(present, record) && depot_save(&depot, path, record, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *link = xasprintf("names/%s", file);
    return depot_link(&depot, link, digest_hex(intake->id), e);
}

int intake_finish(struct intake *intake, const char *name, const struct cancel *cancel,
                  struct err *e) {
    size_t lowest = lowest_visible(intake);

    if (add_mending(intake, lowest, cancel, e) < 0 ||
        flush_layers(intake->layers, intake->count + 1, e) < 0) {
        return e->code;
    }
    SCOPED(json) json_t *record = describe(intake, lowest);
    return file_record(intake, record, name, e);
}
