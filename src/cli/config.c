#include <unistd.h>

#include "cli/command.h"
#include "core/mem.h"
#include "front/console.h"
#include "front/report.h"

/* NULL for an option that does not last beyond one command. */
static const char *name_of(const struct option *option) {
    return option->keys[0] ? option->keys[0] : option->variables[0];
}

static json_t *shown(const struct option *option, const char *text) {
    SCOPED(mem) char *concealed = text ? option_conceal(option, text) : NULL;
    return json_text_of(concealed);
}

static json_t *list_value(const struct option *option, const struct strv *list) {
    json_t *array = json_array();

    for (size_t i = 0; i < list->count; i++) {
        json_array_append_new(array, shown(option, list->items[i]));
    }
    return array;
}

static json_t *value_of(const struct option *option, const struct settings *settings) {
    const char *text = settings->given[option - options].text;
    const void *member = (const char *)settings + option->offset;

    if (text && option_is_list(option)) {
        return list_value(option, member);
    }
    if (!text || !option_is_number(option)) {
        return shown(option, text);
    }
    double number = strtod(text, NULL);
    return number == (double)(json_int_t)number ? json_integer((json_int_t)number)
                                                : json_real(number);
}

static void add_setting(json_t *all, struct buf *table, const char *name, json_t *value,
                        const char *source) {
    SCOPED(buf) struct buf text = BUF_INIT(table->max);

    json_object_set_new(all, name,
                        json_pack("{s:O, s:o}", "value", value, "source", json_text_of(source)));
    if (json_is_string(value) || json_is_null(value)) {
        buf_add_text(&text, json_is_null(value) ? "(not set)" : json_string_value(value));
    } else {
        json_write(&text, value);
    }
    buf_printf(table, "%-23s %-30s %s\n", name, buf_text(&text), source);
}

static int run(const struct settings *settings, const struct strv *operands) {
    struct console console = console_open(false);
    SCOPED(json) json_t *all = json_object();
    SCOPED(buf) struct buf table = BUF_INIT(SIZE_MAX / 2);

    (void)operands;
    for (const struct option *option = options; option < options + option_count; option++) {
        const char *name = name_of(option), *source = settings->given[option - options].source;
        if (name && (source || option->keys[0])) {
            SCOPED(json) json_t *value = value_of(option, settings);
            add_setting(all, &table, name, value, source ? source : "default");
        }
    }
    for (size_t i = 0; i < settings->extensions.count; i++) {
        const struct extension *extension = &settings->extensions.items[i];
        SCOPED(json) json_t *value = extension_show(extension, false);
        add_setting(all, &table, extension->key, value, extension->source);
    }
    return !(settings->json
                 ? report_print(all)
                 : console_write(&console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&table)));
}

const struct command command_config = {
    .name = "config",
    .summary = "show the settings, and where each comes from",
    .details = "Flags beat the environment, then .hutch/config.toml in the project, then\n"
               "config.toml in ~/.config/hutch (or $XDG_CONFIG_HOME/hutch, or $HUTCH_HOME).",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_EXTEND | OPTIONS_AGENT |
              OPTIONS_TIME | OPTIONS_JSON,
    .lists_keys = true,
    .run = run,
};
