#include "config/flags.h"

#include "base/text.h"
#include "core/mem.h"

#define NUMBER_BYTES_MAX 64

void flags_drop(struct flags *flags) {
    for (size_t i = 0; i < flags->count; i++) {
        free(flags->items[i].value);
    }
    free(flags->items);
    strv_drop(&flags->words);
}

static int unknown_option(struct span written, struct err *e) {
    SCOPED(mem) char *word = xmemdup(written.ptr, written.len);
    struct nearest nearest = {.word = word + strspn(word, "-")};

    for (size_t i = 0; i < option_count; i++) {
        if (options[i].type == OPTION_KEY && options[i].keys[0] &&
            strcmp(nearest.word, options[i].name) == 0) {
            SCOPED(mem) char *variable = option_variable(&options[i]);
            return err_set(e, -EINVAL, "there is no %s, since `ps` would show it. Set %s instead",
                           word, variable);
        }
        if (option_is_flag(&options[i])) {
            nearest_offer(&nearest, options[i].name);
        }
    }
    if (nearest.best) {
        return err_set(e, -EINVAL, "unknown option %s. Did you mean --%s?", word, nearest.best);
    }
    return err_set(e, -EINVAL, "unknown option %s. See `hutch --help`", word);
}

/* Finds the option in "--name", "--name=VALUE", "-n" or "-nVALUE", and the value if it is there. */
static const struct option *find_option(const char *word, const char **value) {
    bool is_long = word[1] == '-';
    struct span name = {word + 2, strcspn(word + 2, "=")};

    for (const struct option *option = options; option < options + option_count; option++) {
        if (is_long && option_is_flag(option) && span_is(name, option->name)) {
            *value = name.ptr[name.len] ? name.ptr + name.len + 1 : NULL;
            return option;
        }
        if (!is_long && word[1] == option->letter && (option->type != OPTION_SWITCH || !word[2])) {
            *value = word[2] ? word + 2 : NULL;
            return option;
        }
    }
    return NULL;
}

const struct option *flags_find(const char *word) {
    const char *ignored;
    return span_starts(span_of(word), "--") ? find_option(word, &ignored) : NULL;
}

void flags_add(struct flags *flags, const struct option *option, const char *value) {
    flags->items = xgrow(flags->items, flags->count, sizeof *flags->items);
    flags->items[flags->count++] = (struct flag){option, xstrdup(value)};
}

static int add_json_item(struct flags *flags, const struct option *option, const json_t *value,
                         char *(*text_of)(const json_t *value), struct err *e) {
    SCOPED(buf) struct buf number = BUF_INIT(NUMBER_BYTES_MAX);
    SCOPED(mem) char *text = text_of(value);
    bool is_switch = option->type == OPTION_SWITCH;

    if (json_is_null(value) || (is_switch && json_is_false(value))) {
        return 0;
    }
    if (is_switch ? !json_is_true(value) : !text && !json_is_number(value)) {
        return err_set(e, -EINVAL, "the option \"%s\" must be %s", option->name,
                       is_switch                ? "true or false"
                       : option_is_list(option) ? "a string, a number or a list of those"
                                                : "a string or a number");
    }
    if (json_is_real(value)) {
        buf_printf(&number, "%.15g", json_real_value(value)); /* so that 40.0 is a whole number */
    } else if (!text) {
        json_write(&number, value);
    }
    flags_add(flags, option, text ? text : buf_text(&number));
    return 0;
}

int flags_add_json(struct flags *flags, const struct option *option, const json_t *value,
                   char *(*text_of)(const json_t *value), struct err *e) {
    if (!json_is_array(value) || !option_is_list(option)) {
        return add_json_item(flags, option, value, text_of, e);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (add_json_item(flags, option, json_array_get(value, i), text_of, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

/* `ps` shows the command line to everyone, for as long as we run. */
static void wipe_password(const struct option *option, const char *value) {
    const char *at = strrchr(value, '@');

    if (at && option == OPTION_OF(proxy)) {
        memset((char *)value, '*', (size_t)(at - value));
    }
}

/* Moves `*argv` past the option and its value. */
static int take_option(char *const **argv, struct flags *flags, struct err *e) {
    const char *word = *(*argv)++, *value;
    const struct option *option = find_option(word, &value);

    if (!option) {
        return unknown_option((struct span){word, strcspn(word, "=")}, e);
    }
    if (option->type == OPTION_SWITCH && value) {
        return err_set(e, -EINVAL, "--%s takes no value", option->name);
    }
    if (option->type != OPTION_SWITCH && !value) {
        if (!**argv || flags_find(**argv)) {
            return err_set(e, -EINVAL, "--%s needs a value: --%s %s", option->name, option->name,
                           option->value);
        }
        value = *(*argv)++;
    }
    value = value ? value : "true";
    flags_add(flags, option, value);
    wipe_password(option, value);
    return 0;
}

/* A task may well start with a dash, as a list does; an option has no white space in its name. */
static bool looks_like_option(const char *word) {
    return word[0] == '-' && word[1] != '\0' && !strchr(" \t\n", word[1]) &&
           (word[1] != '-' || strcspn(word, " \t\n") >= strcspn(word, "="));
}

int flags_parse(char *const argv[], const char *opaque_command, struct flags *flags,
                struct err *e) {
    bool options_ended = false;
    struct err later;
    int r = 0;

    while (*argv) {
        if (options_ended || !looks_like_option(*argv)) {
            strv_add(&flags->words, *argv++);
            flags->literal_count += options_ended;
            options_ended |=
                flags->words.count > 1 && strcmp(flags->words.items[0], opaque_command) == 0;
        } else if (strcmp(*argv, "--") == 0) {
            options_ended = true;
            argv++;
        } else if (take_option(&argv, flags, r == 0 ? e : &later) < 0) {
            r = e->code;
        }
    }
    return r;
}

bool flags_have(const struct flags *flags, const char *name) {
    for (size_t i = 0; i < flags->count; i++) {
        if (strcmp(flags->items[i].option->name, name) == 0) {
            return true;
        }
    }
    return false;
}

int flags_apply(const struct flags *flags, struct settings *settings, struct err *e) {
    for (size_t i = 0; i < flags->count; i++) {
        const struct flag *flag = &flags->items[i];
        SCOPED(mem) char *source = xasprintf("--%s", flag->option->name);
        if (option_set(flag->option, settings, flag->value, source, e) < 0) {
            return err_set(e, e->code, "%s %s", source, e->msg);
        }
    }
    return 0;
}
