#include "store/gallery.h"

#include <inttypes.h>

#include "core/mem.h"

/* It only narrows the search. Every release must give the same. */
static int64_t hash_of(const char *data) {
    return (int64_t)(span_fnv1a(span_of(data)) >> 1);
}

static int put_image(struct database *db, const char *id, json_t *image, struct err *e) {
    static const char find[] =
        "SELECT number FROM image WHERE conversation = ?1 AND hash = ?2 AND data = ?3";
    static const char put[] = "INSERT INTO image (conversation, hash, data) VALUES (?1, ?2, ?3)";
    const char *data = json_get_text(image, "data");
    const struct sql_value values[] = {SQL_TEXT(id), SQL_NUMBER(hash_of(data)), SQL_TEXT(data)};
    SCOPED(json) json_t *row = NULL;

    if (database_get(db, (struct sql){find, values, COUNT(values)}, &row, e) < 0) {
        return e->code;
    }
    if (!row &&
        (database_run(db, (struct sql){put, values, COUNT(values)}, NULL, e) < 0 ||
         database_get(db, SQL_PLAIN("SELECT last_insert_rowid() AS number"), &row, e) < 0)) {
        return e->code;
    }
    json_object_del(image, "data");
    json_object_update(image, row);
    return 0;
}

/* Copies no more than it changes: the images are shared with the history. */
int gallery_put(struct store *store, const char *id, json_t *body, json_t **out, struct err *e) {
    const json_t *images = json_object_get(body, "images");
    SCOPED(json) json_t *copy = json_copy(body);

    for (size_t i = 0; i < json_array_size(body); i++) {
        json_t *message = NULL;
        if (gallery_put(store, id, json_array_get(body, i), &message, e) < 0) {
            return e->code;
        }
        json_array_set_new(copy, i, message);
    }
    if (images) {
        json_object_set_new(copy, "images", json_array());
    }
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_copy(json_array_get(images, i));
        json_array_append_new(json_object_get(copy, "images"), image);
        if (put_image(&store->db, id, image, e) < 0) {
            return e->code;
        }
    }
    *out = json_take(&copy);
    return 0;
}

void gallery_drop(struct gallery *gallery) {
    json_decref(gallery->read);
}

static json_t *read_data(struct gallery *gallery, uint64_t number) {
    static const char find[] = "SELECT data FROM image WHERE conversation = ?1 AND number = ?2";
    SCOPED(mem) char *key = xasprintf("%" PRIu64, number);
    SCOPED(json) json_t *row = NULL;

    gallery->read = gallery->read ? gallery->read : json_object();
    if (!json_object_get(gallery->read, key) &&
        database_get(&gallery->store->db, SQL(find, SQL_TEXT(gallery->id), SQL_NUMBER(number)),
                     &row, &(struct err){0}) == 0) {
        json_object_set(gallery->read, key, json_object_get(row, "data"));
    }
    return json_object_get(gallery->read, key);
}

bool gallery_fill(struct gallery *gallery, json_t *message) {
    const json_t *images = json_object_get(message, "images");

    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        json_t *data = read_data(gallery, json_get_count(image, "number"));
        if (!json_is_string(data)) {
            return false;
        }
        json_object_del(image, "number");
        json_object_set(image, "data", data);
    }
    return true;
}
