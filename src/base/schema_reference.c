/*
 * schema_reference.c - following a "$ref": a JSON Pointer, written as the fragment of a URI.
 */
#include "base/schema_private.h"
#include "base/url.h"

/* Moves one step of a pointer to `key`. */
static void take_key(struct span *pointer, struct buf *key) {
    buf_clear(key);
    while (pointer->len > 0 && *pointer->ptr != '/') {
        if (span_skip(pointer, "~0")) {
            buf_add_char(key, '~');
        } else if (span_skip(pointer, "~1")) {
            buf_add_char(key, '/');
        } else {
            buf_add(key, span_shift(pointer, 1));
        }
    }
}

const json_t *schema_resolve(const json_t *root, const char *reference) {
    const char *id = json_string_value(json_object_get(root, "$id"));
    struct span rest = span_of(reference);
    SCOPED(buf) struct buf pointer = BUF_INIT(rest.len);
    SCOPED(buf) struct buf key = BUF_INIT(rest.len);
    const json_t *target = root;

    /* A schema may call itself by its own address. */
    if (id && *id != '#') {
        span_skip(&rest, id);
    }
    if (rest.len > 0 && !span_skip(&rest, "#")) {
        return NULL;
    }
    url_decode(&pointer, rest);
    if (strlen(buf_text(&pointer)) < pointer.len) { /* no key has a NUL */
        return NULL;
    }
    for (rest = buf_span(&pointer); span_skip(&rest, "/");) {
        uint64_t index;
        take_key(&rest, &key);
        bool item = json_is_array(target) && span_number(buf_span(&key), 10, &index);
        target = item ? json_array_get(target, index) : json_object_get(target, buf_text(&key));
    }
    return rest.len == 0 ? target : NULL;
}
