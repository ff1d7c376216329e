#include "config/extension.h"

#include <math.h>

#include "base/schema.h"
#include "base/text.h"
#include "core/mem.h"

#define EXTENSIONS_MAX 128
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const char *const tables[] = {[EXTENSION_TOOL] = "tools", [EXTENSION_MCP] = "mcp"};

static void extension_drop(struct extension *extension) {
    free(extension->name);
    free(extension->key);
    free(extension->source);
    free(extension->script);
    free(extension->description);
    strv_drop(&extension->argv);
    strv_drop(&extension->env);
    json_decref(extension->schema);
}

void extensions_drop(struct extensions *extensions) {
    for (size_t i = 0; i < extensions->count; i++) {
        extension_drop(&extensions->items[i]);
    }
    free(extensions->items);
}

struct extensions extensions_borrow(const struct extensions *extensions) {
    struct extensions view = {xcalloc(extensions->count + 1, sizeof *view.items),
                              extensions->count};

    for (size_t i = 0; i < view.count; i++) {
        view.items[i] = extensions->items[i];
        view.items[i].schema = json_deep_copy(extensions->items[i].schema);
    }
    return view;
}

void extensions_give_back(struct extensions *view) {
    for (size_t i = 0; i < view->count; i++) {
        json_decref(view->items[i].schema);
    }
    free(view->items);
}

int extension_kind_of(const char *table) {
    for (size_t kind = 0; kind < COUNT(tables); kind++) {
        if (strcmp(table, tables[kind]) == 0) {
            return (int)kind;
        }
    }
    return -1;
}

static int wrong_type(const char *wanted, const struct toml *value, struct err *e) {
    return err_set(e, -EINVAL, "must be %s, not %s", wanted, toml_type_name(value->type));
}

static int check_string(const struct toml *value, const char *wanted, struct err *e) {
    if (value->type != TOML_STRING) {
        return wrong_type(wanted, value, e);
    }
    return strlen(value->text.ptr) < value->text.len
               ? err_set(e, -EINVAL, "must not hold a NUL character")
               : 0;
}

static int read_text(const struct toml *value, const char *wanted, char **out, struct err *e) {
    if (check_string(value, wanted, e) < 0) {
        return e->code;
    }
    struct span text = span_trim(value->text);
    if (text.len == 0) {
        return err_set(e, -EINVAL, "must not be empty");
    }
    *out = xmemdup(text.ptr, text.len);
    return 0;
}

static int read_list(const struct toml *value, struct strv *out, struct err *e) {
    if (value->type != TOML_ARRAY) {
        return wrong_type("a list of strings", value, e);
    }
    for (size_t i = 0; i < value->count; i++) {
        if (check_string(value->items[i], "a list of strings", e) < 0) {
            return e->code;
        }
        strv_add(out, value->items[i]->text.ptr);
    }
    return 0;
}

static int read_seconds(const struct toml *value, int64_t *out_ms, struct err *e) {
    if (value->type != TOML_INTEGER && value->type != TOML_FLOAT) {
        return wrong_type("a number of seconds", value, e);
    }
    double seconds = value->type == TOML_FLOAT ? value->real : (double)value->integer;
    if (!(seconds > 0 && seconds <= 1e9)) {
        return err_set(e, -EINVAL, "must be a number of seconds above 0");
    }
    *out_ms = MAX((int64_t)(seconds * 1000), 1);
    return 0;
}

static int read_description(struct extension *extension, const struct toml *value, struct err *e) {
    return read_text(value, "a string in quotes", &extension->description, e);
}

static int read_command(struct extension *extension, const struct toml *value, struct err *e) {
    if (value->type == TOML_ARRAY) {
        if (read_list(value, &extension->argv, e) < 0) {
            return e->code;
        }
        return value->count > 0 && **extension->argv.items
                   ? 0
                   : err_set(e, -EINVAL, "must start with a program's name");
    }
    if (read_text(value, "a string or a list of strings", &extension->script, e) < 0) {
        return e->code;
    }
    if (extension->kind == EXTENSION_MCP) {
        if (strpbrk(extension->script, " \t\n")) {
            return err_set(e, -EINVAL,
                           "is not run by a shell; write it as a list, such as [\"python3\", "
                           "\"server.py\"]");
        }
        strv_push(&extension->argv, mem_take(&extension->script));
    }
    return 0;
}

static int read_args(struct extension *extension, const struct toml *value, struct err *e) {
    return read_list(value, &extension->argv, e);
}

static json_t *to_json(const struct toml *value) {
    json_t *all;

    switch (value->type) {
    case TOML_INTEGER:
        return json_integer(value->integer);
    case TOML_FLOAT:
        return isfinite(value->real) ? json_real(value->real) : json_null();
    case TOML_BOOLEAN:
        return json_boolean(value->boolean);
    case TOML_ARRAY:
        all = json_array();
        for (size_t i = 0; i < value->count; i++) {
            json_array_append_new(all, to_json(value->items[i]));
        }
        return all;
    case TOML_TABLE:
        all = json_object();
        for (size_t i = 0; i < value->count; i++) {
            json_object_set_new(all, value->items[i]->key.ptr, to_json(value->items[i]));
        }
        return all;
    default:
        return json_text(value->text);
    }
}

static int read_parameters(struct extension *extension, const struct toml *value, struct err *e) {
    if (value->type == TOML_TABLE) {
        extension->schema = to_json(value);
    } else if (value->type != TOML_STRING) {
        return wrong_type("a JSON Schema, as a table or as JSON in a string", value, e);
    } else if (json_parse(value->text, &extension->schema, e) < 0) {
        return err_wrap(e, "is not JSON");
    }
    json_t *schema = extension->schema;
    if (!json_object_get(schema, "type") && json_object_get(schema, "properties")) {
        json_object_set_new(schema, "type", json_string("object"));
    }
    if (!span_is(json_get_span(schema, "type"), "object")) {
        return err_set(e, -EINVAL,
                       "must be the JSON Schema of an object, such as {type = \"object\", "
                       "properties = {path = {type = \"string\"}}}");
    }
    if (!json_object_get(schema, "properties")) {
        json_object_set_new(schema, "properties", json_object()); /* some servers insist */
    }
    return schema_verify(schema, e) < 0 ? err_wrap(e, "is no usable JSON Schema") : 0;
}

static int read_env(struct extension *extension, const struct toml *value, struct err *e) {
    struct strv *env = &extension->env;

    if (value->type != TOML_TABLE && value->type != TOML_ARRAY) {
        return wrong_type("{NAME = \"VALUE\"} or [\"NAME=VALUE\", \"NAME\"]", value, e);
    }
    for (size_t i = 0; i < value->count; i++) {
        const struct toml *item = value->items[i];
        if (check_string(item, "made of strings in quotes", e) < 0) {
            return e->code;
        }
        strv_push(env, value->type == TOML_TABLE ? xasprintf("%s=%s", item->key.ptr, item->text.ptr)
                                                 : xstrdup(item->text.ptr));
        size_t name_len = strcspn(env->items[i], "=");
        if (name_len == 0 || strcspn(env->items[i], "= \t\r\n") < name_len) {
            return err_set(e, -EINVAL, "has \"%.*s\", which is no name for a variable",
                           (int)name_len, env->items[i]);
        }
    }
    return 0;
}

static int read_host(struct extension *extension, const struct toml *value, struct err *e) {
    extension->is_on_host = value->boolean;
    return value->type == TOML_BOOLEAN ? 0 : wrong_type("true or false", value, e);
}

static int read_timeout(struct extension *extension, const struct toml *value, struct err *e) {
    return read_seconds(value, &extension->timeout_ms, e);
}

static int read_start_timeout(struct extension *extension, const struct toml *value,
                              struct err *e) {
    return read_seconds(value, &extension->start_timeout_ms, e);
}

/* They are read in this order, whatever that of the file. */
static const struct field {
    enum extension_kind kind;
    bool required;
    const char *key;
    int (*read)(struct extension *extension, const struct toml *value, struct err *e);
} fields[] = {
    {EXTENSION_TOOL, true, "description", read_description},
    {EXTENSION_TOOL, true, "command", read_command},
    {EXTENSION_TOOL, false, "parameters", read_parameters},
    {EXTENSION_TOOL, false, "timeout", read_timeout},
    {EXTENSION_MCP, true, "command", read_command},
    {EXTENSION_MCP, false, "args", read_args},
    {EXTENSION_MCP, false, "env", read_env},
    {EXTENSION_MCP, false, "host", read_host},
    {EXTENSION_MCP, false, "timeout", read_timeout},
    {EXTENSION_MCP, false, "start_timeout", read_start_timeout},
};

static int check_key(const struct extension *extension, const char *key, struct err *e) {
    SCOPED(buf) struct buf known = BUF_INIT(256);
    struct nearest nearest = {.word = key};

    for (const struct field *field = fields; field < fields + COUNT(fields); field++) {
        if (field->kind != extension->kind) {
            continue;
        }
        if (strcmp(field->key, key) == 0) {
            return 0;
        }
        nearest_offer(&nearest, field->key);
        buf_printf(&known, "%s%s", known.len ? ", " : "", field->key);
    }
    if (nearest.best) {
        return err_set(e, -EINVAL, "unknown key %s.%s. Did you mean %s?", extension->key, key,
                       nearest.best);
    }
    return err_set(e, -EINVAL, "unknown key %s.%s. The keys are %s", extension->key, key,
                   buf_text(&known));
}

static const struct toml *find_member(const struct toml *table, const char *key) {
    for (size_t i = 0; i < table->count; i++) {
        if (span_is(table->items[i]->key, key)) {
            return table->items[i];
        }
    }
    return NULL;
}

static int read_fields(struct extension *extension, const char *path, const struct toml *table,
                       struct err *e) {
    for (size_t i = 0; i < table->count; i++) {
        if (check_key(extension, table->items[i]->key.ptr, e) < 0) {
            return err_wrap(e, "%s:%u", path, table->items[i]->line);
        }
    }
    for (const struct field *field = fields; field < fields + COUNT(fields); field++) {
        if (field->kind != extension->kind) {
            continue;
        }
        const struct toml *value = find_member(table, field->key);
        if (!value && field->required) {
            return err_set(e, -EINVAL, "%s: [%s] needs a %s", extension->source, extension->key,
                           field->key);
        }
        if (value && field->read(extension, value, e) < 0) {
            return err_set(e, e->code, "%s:%u: %s.%s %s", path, value->line, extension->key,
                           field->key, e->msg);
        }
    }
    return 0;
}

static int check_table(const struct extension *extension, const struct toml *table, struct err *e) {
    struct span name = table->key;

    if (table->type != TOML_TABLE) {
        return err_set(e, -EINVAL, "%s: %s must be a table, not %s. Write [%s.NAME] above its keys",
                       extension->source, extension->key, toml_type_name(table->type),
                       tables[extension->kind]);
    }
    if (name.len == 0 || name.len > EXTENSION_NAME_MAX ||
        strspn(name.ptr, NAME_CHARACTERS) < name.len) {
        return err_set(e, -EINVAL, "%s: the name in [%s] must be 1 to %d letters, digits, _ or -",
                       extension->source, extension->key, EXTENSION_NAME_MAX);
    }
    return 0;
}

int extensions_read(struct extensions *extensions, enum extension_kind kind, const char *path,
                    const struct toml *table, const struct extension **out, struct err *e) {
    SCOPED(extension)
    struct extension read = {kind, xstrdup(table->key.ptr),
                             xasprintf("%s.%.80s", tables[kind], table->key.ptr),
                             xasprintf("%s:%u", path, table->line)};
    size_t at = 0;

    if (check_table(&read, table, e) < 0 || read_fields(&read, path, table, e) < 0) {
        return e->code;
    }
    while (at < extensions->count && strcmp(extensions->items[at].key, read.key) != 0) {
        at++;
    }
    if (at == EXTENSIONS_MAX) {
        return err_set(e, -E2BIG, "%s: there are more than %d tools and servers", read.source,
                       EXTENSIONS_MAX);
    }
    if (at == extensions->count) {
        extensions->items = xgrow(extensions->items, extensions->count++, sizeof read);
    }
    struct extension replaced = extensions->items[at];
    extensions->items[at] = read;
    read = replaced;
    *out = &extensions->items[at];
    return 0;
}

static bool is_taken(const struct extensions *extensions, const char *name) {
    for (size_t i = 0; i < extensions->count; i++) {
        if (strcmp(extensions->items[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

struct extension *extensions_offer(struct extensions *extensions, const char *name,
                                   const struct strv *reserved, const char *source) {
    SCOPED(mem) char *stem = xasprintf("%.*s", EXTENSION_NAME_MAX / 2, *name ? name : "server");

    if (extensions->count == EXTENSIONS_MAX) {
        return NULL;
    }
    for (char *c = stem; *(c += strspn(c, NAME_CHARACTERS));) {
        *c = '_';
    }
    char *own = xstrdup(stem);
    for (unsigned n = 2; is_taken(extensions, own) || strv_has(reserved, own); n++) {
        free(own);
        own = xasprintf("%s-%u", stem, n);
    }
    extensions->items = xgrow(extensions->items, extensions->count, sizeof *extensions->items);
    extensions->items[extensions->count] = (struct extension){
        EXTENSION_MCP,     own, xasprintf("mcp.%s", own), xstrdup(source), .is_on_host = true,
        .is_offered = true};
    return &extensions->items[extensions->count++];
}

bool extension_needs_trust(const struct extension *extension) {
    for (size_t i = 0; i < extension->env.count; i++) {
        if (!strchr(extension->env.items[i], '=')) {
            return true;
        }
    }
    return extension->is_on_host;
}

static json_t *show_list(const struct strv *list, bool hides_values) {
    json_t *all = list->count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items[i], *equals = hides_values ? strchr(item, '=') : NULL;
        json_array_append_new(all, equals
                                       ? json_sprintf("%.*s=(hidden)", (int)(equals - item), item)
                                       : json_text_of(item));
    }
    return all;
}

static json_t *show_seconds(int64_t ms) {
    return ms == 0 ? NULL : ms % 1000 ? json_real((double)ms / 1000) : json_integer(ms / 1000);
}

json_t *extension_show(const struct extension *extension, bool with_values) {
    /* clang-format off */
    return json_pack("{s:o*, s:o, s:o*, s:s*, s:O*, s:o*, s:o*}",
        "host", extension->is_on_host ? json_true() : NULL,
        "command", extension->script ? json_text_of(extension->script)
                                     : show_list(&extension->argv, false),
        "env", show_list(&extension->env, !with_values),
        "description", extension->description,
        "parameters", extension->schema,
        "timeout", show_seconds(extension->timeout_ms),
        "start_timeout", show_seconds(extension->start_timeout_ms));
    /* clang-format on */
}
