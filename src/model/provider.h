/*
 * provider.h - an API that model servers speak: how a request is written and a reply read.
 *
 * A provider does no I/O. To add one: a file, a row in provider.c, and its name under --provider.
 */
#pragma once

#include "core/strv.h"
#include "model/assembly.h"
#include "model/dialect.h"

/* A run of messages that one side sends: an assistant's, or all that lie between two such. */
struct turn {
    const struct message *messages;
    size_t count;
    size_t age; /* how many turns follow it */
};

enum reading {
    READING_FOREIGN, /* nothing that this API knows */
    READING_MORE,
    READING_LAST,
    READING_ERROR,
};

struct provider {
    const char *name, *title;
    const char *url, *url_variable; /* of its own service */
    size_t key_offset;              /* of that service's key, in struct settings */
    const char *default_model, *model_prefix;
    const char *key_advice;
    const char *path;        /* of a request, after the base URL */
    const char *own_listing; /* the path that lists all the models of its own service */
    bool adds_version;       /* its base URLs are written without the /v1, even after a path */
    uint64_t default_cap;    /* on a reply's tokens, if the API demands one */
    size_t fresh_turns;      /* how many of the last turns depend on their age */

    /* `key` may be NULL. */
    void (*add_headers)(struct strv *headers, const char *key);

    /* The request's members that come before its messages, and those that may differ from one
     * request to the next, which come after. `cap` is 0 for none. */
    json_t *(*render_head)(const struct dialect *dialect, const struct model_request *request);
    json_t *(*render_tail)(const struct dialect *dialect, uint64_t cap);

    /* A list of the API's messages; it may be empty. */
    json_t *(*render_turn)(const struct dialect *dialect, const struct turn *turn);

    /* Takes an event of a stream, or a reply that came all at once. */
    enum reading (*read)(struct assembly *assembly, const json_t *event);
};

extern const struct provider provider_openai, provider_anthropic;

/* Ends with NULL. The first is the default. */
extern const struct provider *const providers[];

/* NULL for NULL. */
const struct provider *provider_find(const char *name);
