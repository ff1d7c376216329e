/*
 * message.h - a conversation's messages, in a form that belongs to no provider.
 */
#pragma once

#include "base/json.h"

enum role {
    ROLE_SYSTEM,
    ROLE_USER,
    ROLE_ASSISTANT,
    ROLE_TOOL,
};

/* "system", "user", "assistant" or "tool". */
const char *role_name(enum role role);

/* What a compaction must know of a message. */
enum mark {
    MARK_NONE,
    MARK_TASK,    /* what the user asked, as against what hutch says in the user's role */
    MARK_LASTING, /* instructions or material that the work rests on */
    MARK_SUMMARY, /* stands for earlier messages */
    MARK_SURVEY,  /* of the sandbox; leads into a task, and lasts until there is a newer one */
};

struct tool_call {
    char *id, *name;
    json_t *arguments; /* always an object, so that any server takes it back */
    char *flaw;        /* if set, the call must not be run: why, in words for the model */
};

/* Owns all that it points to. */
struct message {
    enum role role;
    char *text;
    struct tool_call *calls; /* an assistant's */
    size_t call_count;
    char *call_id; /* the call that a tool's message answers */
    bool is_error; /* and whether that call failed */
    enum mark mark;

    /* These may be NULL. */
    json_t *images;  /* a user's or a tool's: [{"media_type", "data"}], the data in base64 */
    char *reasoning; /* an assistant's thinking, for people to read */
    json_t *echo;    /* what its server must be sent back; only its provider looks inside */

    /* Unless it is 0, no other content has this number, so a provider may keep its rendering. */
    uint64_t serial;
};

void message_drop(struct message *message);

struct message message_copy(const struct message *message);

/* The form in which messages are stored: all but the serial. Members may be added to it, and never
 * renamed or removed. */
json_t *message_to_json(const struct message *message);
int message_from_json(const json_t *stored, struct message *out, struct err *e);
