#include "config/file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "config/reach.h"
#include "config/toml.h"
#include "core/file.h"
#include "core/mem.h"

struct reader {
    const char *path;
    struct settings *settings;
    struct demands *demands;
    const struct toml *by_row[OPTIONS_MAX]; /* what this file has set */
    const char *list_name;                  /* within an OPTION_TABLE */
    unsigned line;                          /* of what is being read */
};

void demands_drop(struct demands *demands) {
    for (size_t i = 0; i < demands->count; i++) {
        free(demands->items[i].key);
        free(demands->items[i].shown);
        json_decref(demands->items[i].table);
    }
    free(demands->items);
}

static void add_demand(struct demands *demands, struct demand demand) {
    demands->items = xgrow(demands->items, demands->count, sizeof *demands->items);
    demands->items[demands->count++] = demand;
}

static const struct option *find_key(const char *key) {
    for (const struct option *option = options; option < options + option_count; option++) {
        for (size_t i = 0; i < COUNT(option->keys) && option->keys[i]; i++) {
            if (strcmp(option->keys[i], key) == 0) {
                return option;
            }
        }
    }
    return NULL;
}

/* A key that belongs in the table of this name, if there is such a table. */
static const char *key_within(const char *table) {
    for (size_t i = 0; i < option_count; i++) {
        struct span key = span_of(options[i].keys[0] ? options[i].keys[0] : "");
        if (span_skip(&key, table) && span_starts(key, ".")) {
            return options[i].keys[0];
        }
    }
    return NULL;
}

static const char *last_part(const char *key) {
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

/* The key may be misspelt, in the wrong table, or named after its flag. */
static int unknown_key(const char *key, struct err *e) {
    struct nearest by_part = {.word = last_part(key)}, by_whole = {.word = key};
    const char *meant = NULL;

    for (const struct option *option = options; option < options + option_count; option++) {
        if (option->keys[0]) {
            const char *before = by_part.best;
            nearest_offer(&by_part, last_part(option->keys[0]));
            nearest_offer(&by_part, option->name);
            nearest_offer(&by_whole, option->keys[0]);
            meant = by_part.best != before ? option->keys[0] : meant;
        }
    }
    if (!meant && !(meant = by_whole.best)) {
        return err_set(e, -EINVAL, "unknown key %s. `hutch config --help` lists the keys", key);
    }
    const char *name = last_part(meant);
    return err_set(e, -EINVAL, "unknown key %s. Did you mean %s (%s under [%.*s])?", key, meant,
                   name, (int)(name - meant - 1), meant);
}

static int unknown_table(const char *key, struct err *e) {
    SCOPED(strv) struct strv names = {0};
    SCOPED(buf) struct buf list = BUF_INIT(512);
    struct nearest nearest = {.word = key};

    for (size_t i = 0; i < option_count; i++) {
        const char *known = options[i].keys[0];
        SCOPED(mem) char *name = known ? xmemdup(known, strcspn(known, ".")) : NULL;
        if (name && !strv_has(&names, name)) {
            buf_printf(&list, "%s[%s]", list.len ? ", " : "", name);
            strv_add(&names, name);
            nearest_offer(&nearest, names.items[names.count - 1]);
        }
    }
    nearest_offer(&nearest, "tools");
    nearest_offer(&nearest, "mcp");
    buf_add_text(&list, ", [tools.NAME], [mcp.NAME]");
    if (nearest.best) {
        return err_set(e, -EINVAL, "unknown table [%s]. Did you mean [%s]?", key, nearest.best);
    }
    return err_set(e, -EINVAL, "unknown table [%s]. The tables are %s", key, buf_text(&list));
}

static int not_a_string(const struct option *option, const struct toml *value, struct err *e) {
    const char *found = toml_type_name(value->type);

    if (option_is_list(option)) {
        bool is_env = option == OPTION_OF(env);
        return err_set(e, -EINVAL, "must be a list of strings, as in [\"%s\"], not %s",
                       is_env ? "NAME=VALUE" : option->value, found);
    }
    return err_set(e, -EINVAL, "must be %s in quotes, not %s",
                   option->type == OPTION_SIZE ? "a size such as 512m or 2g" : "a string", found);
}

static int spell_names(const struct toml *list, char **out, struct err *e) {
    SCOPED(buf) struct buf names = BUF_INIT(CONFIG_FILE_MAX);

    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->type != TOML_STRING) {
            return err_set(e, -EINVAL, "must be a list of names in quotes, not hold %s",
                           toml_type_name(list->items[i]->type));
        }
        buf_printf(&names, "%s%s", i > 0 ? "," : "", list->items[i]->text.ptr);
    }
    *out = xstrdup(list->count > 0 ? buf_text(&names) : "none");
    return 0;
}

static int spell_value(const struct option *option, const struct toml *value, char **out,
                       struct err *e) {
    bool is_count = option->type == OPTION_COUNT;
    bool is_number = option_is_number(option);
    /* As in: memory = 1073741824, user = 1000, gpus = 2, publish = [3000]. */
    bool takes_integer = is_number || option->type == OPTION_SIZE || option == OPTION_OF(user) ||
                         option == OPTION_OF(gpus) || option == OPTION_OF(publish);

    if (option->type == OPTION_NAMES && value->type == TOML_ARRAY) {
        return spell_names(value, out, e);
    }
    if (takes_integer && value->type == TOML_INTEGER) {
        *out = xasprintf("%" PRId64, value->integer);
    } else if (is_number && !is_count && value->type == TOML_FLOAT) {
        *out = xasprintf("%.15g", value->real);
    } else if (is_number) {
        return err_set(e, -EINVAL, "must be %s, not %s", is_count ? "an integer" : "a number",
                       toml_type_name(value->type));
    } else if (value->type != TOML_STRING) {
        return not_a_string(option, value, e);
    } else if (strlen(value->text.ptr) < value->text.len) {
        return err_set(e, -EINVAL, "must not hold a NUL character");
    } else {
        *out = xstrdup(value->text.ptr);
    }
    return 0;
}

/* An image's shell starts a pod, before any filter or check. A limit there is also room that the
 * cluster sets aside, and takes the place of the namespace's default. */
static bool binds_pod(const struct option *option, const struct settings *settings) {
    bool is_limit = option == OPTION_OF(memory_bytes) || option == OPTION_OF(cpus) ||
                    option == OPTION_OF(disk_bytes);

    return option == OPTION_OF(image) || (is_limit && !settings->given[option - options].text);
}

static int set_value(struct reader *reader, const struct option *option, const struct toml *value,
                     struct err *e) {
    SCOPED(mem) char *source = xasprintf("%s:%u", reader->path, value->line);
    SCOPED(mem) char *text = NULL;
    bool is_allowed, is_for_pod = binds_pod(option, reader->settings);

    reader->line = value->line;
    if (spell_value(option, value, &text, e) < 0) {
        return e->code;
    }
    if (reader->list_name) {
        SCOPED(mem) char *item = text;
        text = xasprintf("%s=%s", reader->list_name, item);
    }
    if (reach_set_untrusted(option, reader->settings, text, source, &is_allowed, e) < 0) {
        return e->code;
    }
    if (reader->demands && (!is_allowed || is_for_pod)) {
        add_demand(reader->demands,
                   (struct demand){xstrdup(option->keys[0]), value->line,
                                   option_conceal(option, text), .is_for_pod = is_allowed});
    }
    return 0;
}

static int set_values(struct reader *reader, const struct option *option, const struct toml *value,
                      struct err *e) {
    if (!option_is_list(option) || value->type != TOML_ARRAY) {
        return set_value(reader, option, value, e);
    }
    for (size_t i = 0; i < value->count; i++) {
        if (set_value(reader, option, value->items[i], e) < 0) {
            return e->code;
        }
    }
    return 0;
}

static int set_lists(struct reader *reader, const struct option *option, const struct toml *table,
                     struct err *e) {
    int r = 0;

    if (table->type != TOML_TABLE) {
        return err_set(e, -EINVAL, "must be a table, as in [%s] and then name = [\"%s\"], not %s",
                       option->keys[0], option->value, toml_type_name(table->type));
    }
    for (size_t i = 0; i < table->count && r == 0; i++) {
        reader->list_name = table->items[i]->key.ptr;
        r = set_values(reader, option, table->items[i], e);
    }
    reader->list_name = NULL;
    return r;
}

static int apply_value(struct reader *reader, const struct option *option, const struct toml *value,
                       struct err *e) {
    const struct toml **earlier = &reader->by_row[option - options];

    if (*earlier) {
        return err_set(e, -EINVAL, "is set on line %u already; keep one", (*earlier)->line);
    }
    *earlier = value;
    return (option->type == OPTION_TABLE ? set_lists : set_values)(reader, option, value, e);
}

static int check_version(const struct toml *value, struct err *e) {
    if (value->type == TOML_INTEGER && value->integer == CONFIG_FORMAT_VERSION) {
        return 0;
    }
    return err_set(e, -EINVAL,
                   "this hutch reads only version = %d; a later one needs a later hutch",
                   CONFIG_FORMAT_VERSION);
}

static int apply_member(struct reader *reader, const char *key, const struct toml *value,
                        struct err *e) {
    const struct option *option = find_key(key);
    const char *inner = key_within(key);

    if (option) {
        return apply_value(reader, option, value, e) < 0 ? err_set(e, e->code, "%s %s", key, e->msg)
                                                         : 0;
    }
    if (strcmp(key, "version") == 0) {
        return check_version(value, e);
    }
    if (inner) {
        return err_set(e, -EINVAL, "%s must be a table, not %s. Did you mean %s (%s under [%s])?",
                       key, toml_type_name(value->type), inner, last_part(inner), key);
    }
    return value->type == TOML_TABLE ? unknown_table(key, e) : unknown_key(key, e);
}

/* What is to run on the host is shown in full, since a variable can be as potent as a command. */
static int apply_extensions(struct reader *reader, enum extension_kind kind,
                            const struct toml *table, struct err *e) {
    for (size_t i = 0; i < table->count; i++) {
        const struct extension *added;
        if (extensions_read(&reader->settings->extensions, kind, reader->path, table->items[i],
                            &added, e) < 0) {
            return e->code;
        }
        if (reader->demands && extension_needs_trust(added)) {
            add_demand(reader->demands, (struct demand){xstrdup(added->key), table->items[i]->line,
                                                        .table = extension_show(added, true)});
        }
    }
    return 0;
}

static int apply_table(struct reader *reader, const char *prefix, const struct toml *table,
                       struct err *e) {
    for (size_t i = 0; i < table->count; i++) {
        const struct toml *value = table->items[i];
        SCOPED(mem) char *key = xasprintf("%s%s%s", prefix, *prefix ? "." : "", value->key.ptr);

        reader->line = value->line;
        int kind = extension_kind_of(key);
        if (value->type == TOML_TABLE && kind >= 0) {
            if (apply_extensions(reader, (enum extension_kind)kind, value, e) < 0) {
                return e->code;
            }
        } else if (value->type == TOML_TABLE && key_within(key)) {
            if (apply_table(reader, key, value, e) < 0) {
                return e->code;
            }
        } else if (apply_member(reader, key, value, e) < 0) {
            return err_wrap(e, "%s:%u", reader->path, reader->line);
        }
    }
    return 0;
}

/* A key that is written beside a URL is meant for that URL, and for none that overrides it. */
static void bind_key(const struct reader *reader) {
    struct settings *settings = reader->settings;

    if (reader->by_row[OPTION_OF(api_key) - options]) {
        bool has_url = reader->by_row[OPTION_OF(base_url) - options];
        free((char *)settings->api_key_url);
        settings->api_key_url = has_url ? xstrdup(settings->base_url) : NULL;
    }
}

int config_text_apply(const char *path, struct span text, struct settings *settings,
                      struct demands *demands, struct err *e) {
    SCOPED(toml) struct toml *root = NULL;
    struct reader reader = {path, settings, .demands = demands};

    if (toml_parse(text, &root, e) < 0) {
        struct span where = span_of(e->msg);
        return span_skip(&where, "line ") ? err_set(e, e->code, "%s:%s", path, where.ptr)
                                          : err_wrap(e, "%s", path);
    }
    if (apply_table(&reader, "", root, e) < 0) {
        return e->code;
    }
    bind_key(&reader);
    strv_add(&settings->files, path);
    return 0;
}

int config_file_apply(const char *path, struct settings *settings, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(CONFIG_FILE_MAX);

    if (file_read(AT_FDCWD, path, &text, e) < 0) {
        return e->code = e->code == -ENOTDIR ? -ENOENT : e->code;
    }
    return config_text_apply(path, buf_span(&text), settings, NULL, e);
}
