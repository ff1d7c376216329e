#include "runtime/kubernetes/member.h"

#include "core/mem.h"

json_t *member(const json_t *object, const char *path) {
    json_t *found = NULL;

    for (struct span rest = span_of(path), key; span_split(&rest, '.', &key); object = found) {
        SCOPED(mem) char *name = xmemdup(key.ptr, key.len);
        found = json_object_get(object, name);
    }
    return found;
}

const char *member_text(const json_t *object, const char *path) {
    const char *text = json_string_value(member(object, path));

    return text ? text : "";
}

json_t *member_with(const json_t *list, const char *key, const char *text) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (strcmp(member_text(json_array_get(list, i), key), text) == 0) {
            return json_array_get(list, i);
        }
    }
    return NULL;
}
