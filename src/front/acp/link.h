/*
 * link.h - one session's way to the editor: its updates, and its questions for the user.
 *
 * Any thread may use one, but the endpoint's reader may not ask. The editor's answers are not
 * trusted to be among those that were offered.
 */
#pragma once

#include "base/endpoint.h"

struct link {
    struct endpoint *endpoint;
    const char *session; /* its id */
};

/* Sends a session/update of this kind. Takes `fields`. */
void link_update(const struct link *link, const char *kind, json_t *fields);

/* A content block of text. */
json_t *link_text(struct span text);

/* Adds Markdown that shows `text` as it is, whatever it holds. */
void link_add_fenced(struct buf *out, const char *language, struct span text);

/* The same, as an item of a tool call's content. */
json_t *link_verbatim(struct span text);

/* For a tool call: none that has been used before, in this process or another. */
json_t *link_new_id(void);

/* In the order in which they are offered. */
enum permit {
    PERMIT_ONCE,
    PERMIT_ALWAYS,
    PERMIT_REFUSED,
    PERMIT_NEVER,
    PERMITS,
};

/* Asks about a tool call, which it takes, and offers the answers that have a name. Returns one of
 * those or PERMIT_REFUSED, and fails only if cancelled. */
int link_ask(const struct link *link, json_t *call, const char *const names[PERMITS],
             const struct cancel *cancel, struct err *e);

/* The same about something that is no call of the model's, and is shown as one for the occasion.
 * Takes `content`, which may be NULL. */
int link_ask_aside(const struct link *link, const char *kind, const char *title, json_t *content,
                   const char *const names[PERMITS], const struct cancel *cancel, struct err *e);

/* As the `ask` of a struct observer. */
int link_ask_network(const struct link *link, const char *target, const struct cancel *cancel,
                     struct err *e);
