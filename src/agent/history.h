/*
 * history.h - the conversation so far, kept in the shape that the strictest server demands: one
 * system message first, users and the assistant in turn, and a result for every call.
 *
 * It only ever grows at its end, so a server's cache of it stays good.
 */
#pragma once

#include "model/message.h"

struct history {
    struct message *messages;
    size_t count;
};

void history_init(struct history *history, const char *system_prompt);
void history_drop(struct history *history);

/* Takes a message as it was recorded, and leaves mending to later. */
void history_restore(struct history *history, struct message *message);

/* Also closes a turn that was broken off. */
void history_add_user(struct history *history, const char *text);

/* Takes the message, and mends the ids and names of its calls. They stay where they are for as long
 * as the history lasts. */
void history_add_reply(struct history *history, struct message *reply);

void history_add_result(struct history *history, const struct tool_call *call, struct span text);
