#include "front/acp/wrap/sieve.h"

#include "config/option.h"
#include "core/mem.h"

/* Each item may cost a look at the host's files. */
#define LIST_ITEMS_MAX 4096

static json_t *take_list(struct sieve *sieve, const struct field *field, json_t *value) {
    json_t *list = json_is_array(value) ? json_array() : NULL;

    for (size_t i = 0; i < MIN(json_array_size(value), LIST_ITEMS_MAX); i++) {
        json_t *item = field->take(sieve, field->detail, json_array_get(value, i));
        if (item) {
            json_array_append_new(list, item);
        }
    }
    return list;
}

static json_t *take_field(struct sieve *sieve, const struct field *field, json_t *value) {
    if (!value || json_is_null(value)) {
        return field->flags & FIELD_NULLABLE ? value : NULL;
    }
    return field->flags & FIELD_LIST ? take_list(sieve, field, value)
                                     : field->take(sieve, field->detail, value);
}

json_t *sieve_object(struct sieve *sieve, const void *fields, json_t *value) {
    SCOPED(json) json_t *object = json_is_object(value) ? json_object() : NULL;

    for (const struct field *field = fields; object && field->name; field++) {
        sieve->misfit = NULL;
        json_t *taken = take_field(sieve, field, json_object_get(value, field->name));
        if (taken) {
            json_object_set_new(object, field->name, taken);
        } else if (field->flags & FIELD_REQUIRED) {
            sieve->misfit = sieve->misfit ? sieve->misfit : field->name;
            return NULL;
        }
    }
    return json_take(&object);
}

json_t *sieve_variant(struct sieve *sieve, const char *key, const struct variant *variants,
                      json_t *value) {
    while (variants->tag && !span_is(json_get_span(value, key), variants->tag)) {
        variants++;
    }
    if (!variants->tag) {
        sieve->misfit = key;
        return NULL;
    }
    json_t *object = sieve_object(sieve, variants->fields, value);
    if (object) {
        json_object_set_new(object, key, json_string(variants->tag));
    }
    return object;
}

static struct span text_of(const json_t *string) {
    return json_is_string(string)
               ? (struct span){json_string_value(string), json_string_length(string)}
               : span_of("");
}

json_t *sieve_word(struct sieve *sieve, const void *words_between_commas, json_t *value) {
    (void)sieve;
    return option_has_name(words_between_commas, text_of(value)) ? json_incref(value) : NULL;
}

json_t *sieve_text(struct sieve *sieve, const void *detail, json_t *value) {
    (void)sieve, (void)detail;
    return json_is_string(value) ? json_text(text_of(value)) : NULL;
}

json_t *sieve_count(struct sieve *sieve, const void *detail, json_t *value) {
    (void)sieve, (void)detail;
    return json_is_integer(value) && json_integer_value(value) >= 0 ? json_incref(value) : NULL;
}

json_t *sieve_number(struct sieve *sieve, const void *detail, json_t *value) {
    (void)sieve, (void)detail;
    return json_is_number(value) ? json_incref(value) : NULL;
}

json_t *sieve_flag(struct sieve *sieve, const void *detail, json_t *value) {
    (void)sieve, (void)detail;
    return json_is_boolean(value) ? value : NULL;
}

json_t *sieve_data(struct sieve *sieve, const void *detail, json_t *value) {
    (void)sieve, (void)detail;
    return json_incref(value);
}

json_t *sieve_path(struct sieve *sieve, const void *detail, json_t *value) {
    SCOPED(mem) char *path = places_out(sieve->places, sieve->cwd, text_of(value));

    (void)detail;
    return path ? json_string(path) : NULL;
}
