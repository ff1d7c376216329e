/*
 * extension.h - the [tools.NAME] and [mcp.NAME] tables of a config file.
 *
 * A later file's table replaces an earlier one of the same name whole, so that a project cannot
 * borrow `host = true` from the user's.
 */
#pragma once

#include "base/json.h"
#include "config/toml.h"
#include "core/strv.h"

#define EXTENSION_NAME_MAX 64 /* what model servers allow a tool */

enum extension_kind {
    EXTENSION_TOOL,
    EXTENSION_MCP,
};

struct extension {
    enum extension_kind kind;
    char *name;
    char *key;    /* "tools.NAME" or "mcp.NAME" */
    char *source; /* PATH:LINE */
    char *script; /* for a shell, or else... */
    struct strv argv;
    int64_t timeout_ms; /* 0 for the command timeout */

    char *description; /* a tool's */
    json_t *schema;    /* a tool's, and verified; NULL if it takes no arguments */

    struct strv env; /* a server's: NAME=VALUE, or NAME for its value on the host */
    bool is_on_host;
    bool is_offered;          /* by an editor: one that may not run is passed over */
    int64_t start_timeout_ms; /* 0 for the default */
};

struct extensions {
    struct extension *items;
    size_t count;
};

void extensions_drop(struct extensions *extensions);

/* A view for another thread, which has its JSON to itself. */
struct extensions extensions_borrow(const struct extensions *extensions);
void extensions_give_back(struct extensions *view);

/* Which kind the top-level table of this name holds; -1 for neither. */
int extension_kind_of(const char *table);

/* Adds the one that `table` describes. A message starts with `path` and the line. */
int extensions_read(struct extensions *extensions, enum extension_kind kind, const char *path,
                    const struct toml *table, const struct extension **out, struct err *e);

/* Adds a server on the host that `source` has offered, under the nearest name to `name` that is
 * valid and neither another's nor among `reserved`. NULL if there are too many. */
struct extension *extensions_offer(struct extensions *extensions, const char *name,
                                   const struct strv *reserved, const char *source);

/* Whether it runs on the host, or is given a variable of the host's. */
bool extension_needs_trust(const struct extension *extension);

/* Its table as JSON. The values of variables are hidden unless the user must judge them. */
json_t *extension_show(const struct extension *extension, bool with_values);
