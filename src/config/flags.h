/*
 * flags.h - split a command line into options and other words. Values are not looked at here.
 */
#pragma once

#include "config/option.h"

struct flag {
    const struct option *option;
    char *value;
};

struct flags {
    struct flag *items;
    size_t count;
    struct strv words;
    size_t literal_count; /* how many of those came once the options had ended */
};

void flags_drop(struct flags *flags);

/* Options may stand anywhere before a "--", except after the first operand of `opaque_command`,
 * where they are that program's own. After a mistake it reports the first and still reads on, so
 * that the caller knows in which form to say so. `flags` starts zeroed. A proxy's password is
 * wiped from `argv`. */
int flags_parse(char *const argv[], const char *opaque_command, struct flags *flags, struct err *e);

/* The option in "--name" or "--name=VALUE", or NULL. */
const struct option *flags_find(const char *word);

void flags_add(struct flags *flags, const struct option *option, const char *value);

/* Adds what a JSON value says of an option: nothing for null or false, and a flag for each item of
 * a list. `text_of` gives a string to free, or NULL for a value that is none. */
int flags_add_json(struct flags *flags, const struct option *option, const json_t *value,
                   char *(*text_of)(const json_t *value), struct err *e);

bool flags_have(const struct flags *flags, const char *name);

int flags_apply(const struct flags *flags, struct settings *settings, struct err *e);
