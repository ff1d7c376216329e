/*
 * slash.h - the commands, such as /undo, that mean the same in every front end.
 *
 * They print nothing: each leaves a reply for its front end to show. Its texts are not trusted.
 *
 * A front end that offers them sets `has_commands` in its event_sink and in its struct refusals, so
 * that hints name them. refusals_describe() puts an EVENT_MISHAP into words.
 */
#pragma once

#include "session/session.h"

struct slash_reply {
    struct buf text;  /* plain lines, to be shown after a failure too */
    struct buf patch; /* a unified diff, or empty */
    char *prompt;     /* to offer for editing, or NULL */
};

#define SLASH_REPLY_INIT \
    ((struct slash_reply){.text = BUF_INIT(4 * MIB), .patch = BUF_INIT(16 * MIB)})

void slash_reply_drop(struct slash_reply *reply);

struct slash {
    const char *name;     /* with no slash */
    const char *operands; /* for the help; NULL if it takes none */
    const char *summary;
    int (*run)(struct session *session, const char *operands, struct slash_reply *reply,
               const struct cancel *cancel, struct err *e);
};

/* model, diff, undo, apply, compact, net and skills. Ends with NULL. */
extern const struct slash *const slash_commands[];

/* Whether a prompt has the shape of a command, known or not: "/usr/bin/x fails" has not. Both
 * results point into it, trimmed. */
bool slash_split(const char *prompt, struct span *name, struct span *operands);

/* NULL if none has that name. */
const struct slash *slash_find(struct span name);

/* The status for what a command has returned, or a function of session/aside.h. */
enum status slash_status_of(int code);
