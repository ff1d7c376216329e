#include "snapshot/deed.h"

#include "base/text.h"
#include "base/url.h"
#include "core/mem.h"

#define NAME_MAX_BYTES (SIZE_MAX / 2) /* the ledger has had its limit */

static const char *const kind_names[] = {"turn", "begin", "step", "apply", "undo", "redo"};
static const char *const flag_names[] = {"in_copy", "unsure", "automatic",
                                         "partial", "forced", "by_user"};

void indices_add(struct indices *indices, size_t index) {
    indices->items = xgrow(indices->items, indices->count, sizeof *indices->items);
    indices->items[indices->count++] = index;
}

void indices_drop(struct indices *indices) {
    free(indices->items);
    *indices = (struct indices){0};
}

void deed_drop(struct deed *deed) {
    indices_drop(&deed->of);
    exclusions_drop(&deed->exclusions);
}

const char *deed_kind_name(enum deed_kind kind) {
    return kind_names[kind];
}

static json_t *difference_to_json(const struct difference *difference) {
    char before[OID_TEXT_SIZE], after[OID_TEXT_SIZE];

    oid_format(&difference->before, before);
    oid_format(&difference->after, after);
    return json_pack("[s, s]", before, after);
}

/* Percent-encoded, since a name need not be text. */
static json_t *names_to_json(const struct strv *names) {
    json_t *array = json_array();

    for (size_t i = 0; i < names->count; i++) {
        SCOPED(buf) struct buf name = BUF_INIT(NAME_MAX_BYTES);
        text_add_url_encoded(&name, names->items[i]);
        json_array_append_new(array, json_text(buf_span(&name)));
    }
    return array;
}

static json_t *indices_to_json(const struct indices *indices) {
    json_t *array = json_array();

    for (size_t i = 0; i < indices->count; i++) {
        json_array_append_new(array, json_integer((json_int_t)indices->items[i]));
    }
    return array;
}

json_t *deed_to_json(const struct deed *deed) {
    json_t *json = json_pack("{s:s, s:I}", "kind", kind_names[deed->kind], "time_ms",
                             (json_int_t)deed->time_ms);

    if (deed->kind == DEED_TURN) {
        json_object_set_new(json, "message", json_integer((json_int_t)deed->message));
        json_object_set_new(json, "hidden", names_to_json(&deed->exclusions.globs));
        json_object_set_new(json, "excluded", names_to_json(&deed->exclusions.paths));
    } else {
        json_object_set_new(json, "trees", difference_to_json(&deed->difference));
    }
    if (deed_is_move(deed)) {
        json_object_set_new(json, "of", indices_to_json(&deed->of));
    }
    if (deed->flags & DEED_PARTIAL) {
        json_object_set_new(json, "part", difference_to_json(&deed->part));
    }
    for (unsigned i = 0; i < COUNT(flag_names); i++) {
        if (deed->flags & 1U << i) {
            json_object_set_new(json, flag_names[i], json_true());
        }
    }
    return json;
}

static struct span text_at(const json_t *array, size_t index) {
    const char *text = json_string_value(json_array_get(array, index));

    return span_of(text ? text : "");
}

static bool difference_from_json(const json_t *json, struct difference *out) {
    return oid_parse(text_at(json, 0), &out->before) && oid_parse(text_at(json, 1), &out->after);
}

static bool names_from_json(const json_t *json, struct strv *out) {
    for (size_t i = 0; i < json_array_size(json); i++) {
        struct buf name = BUF_INIT(NAME_MAX_BYTES);
        url_decode(&name, text_at(json, i));
        strv_push(out, buf_take(&name));
    }
    return json_is_array(json);
}

static bool indices_from_json(const json_t *json, struct indices *out) {
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        if (!json_is_integer(item) || json_integer_value(item) < 0) {
            return false;
        }
        indices_add(out, (size_t)json_integer_value(item));
    }
    return out->count > 0;
}

bool deed_from_json(const json_t *json, struct deed *out) {
    while (strcmp(kind_names[out->kind], json_get_text(json, "kind")) != 0) {
        if (out->kind++ == DEED_REDO) {
            return false;
        }
    }
    for (unsigned i = 0; i < COUNT(flag_names); i++) {
        out->flags |= json_is_true(json_object_get(json, flag_names[i])) ? 1U << i : 0;
    }
    out->time_ms = (int64_t)json_get_count(json, "time_ms");
    if (out->kind == DEED_TURN) {
        out->message = json_get_count(json, "message");
        return names_from_json(json_object_get(json, "hidden"), &out->exclusions.globs) &&
               names_from_json(json_object_get(json, "excluded"), &out->exclusions.paths);
    }
    return difference_from_json(json_object_get(json, "trees"), &out->difference) &&
           (!deed_is_move(out) || indices_from_json(json_object_get(json, "of"), &out->of)) &&
           (!(out->flags & DEED_PARTIAL) ||
            difference_from_json(json_object_get(json, "part"), &out->part));
}
