/*
 * file.h - settings from a TOML file.
 *
 * Nothing in a file is passed over: a typo that silently dropped a restriction would be worse than
 * a refusal to start.
 */
#pragma once

#include "config/option.h"

#define CONFIG_FORMAT_VERSION 1
#define CONFIG_FILE_MAX MIB

/* A value that a project's own file may have only if the user trusts it. */
struct demand {
    char *key;
    unsigned line;
    char *shown;     /* the value, less any secret; or else... */
    json_t *table;   /* ...a whole table */
    bool is_for_pod; /* it needs no trust on another runtime */
};

struct demands {
    struct demand *items;
    size_t count;
};

void demands_drop(struct demands *demands);

/* For the user's own files. Fails with -ENOENT only if there is no such file. Any other message
 * names the file and line. */
int config_file_apply(const char *path, struct settings *settings, struct err *e);

/* The same for a file that has been read. Adds its demands to `demands`, unless that is NULL. */
int config_text_apply(const char *path, struct span text, struct settings *settings,
                      struct demands *demands, struct err *e);
