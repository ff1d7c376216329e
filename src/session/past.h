/*
 * past.h - look back on an open conversation, and go back in it. Between prompts only.
 */
#pragma once

#include "session/changes.h"
#include "session/session.h"

/* Tells its stored messages as the events that they once were: EVENT_PROMPT, EVENT_REASONING,
 * EVENT_TEXT, EVENT_USAGE, EVENT_TOOL_CALL and EVENT_TOOL_RESULT, each text whole. What was
 * compacted is included; what was rewound, and what hutch said in the user's role, is not. */
int past_replay(struct session *session, const struct event_sink *sink, struct err *e);

/* The same for one that is not open. */
int past_replay_stored(const char *id, const struct event_sink *sink, struct err *e);

/* Starts zeroed. */
struct rewind {
    char *prompt;             /* of the turn that was taken back */
    struct move_result files; /* empty if it had changed none */
};

void rewind_drop(struct rewind *rewind);

/* Takes back the latest turn: its changes to the project, and its messages. With no turn left it is
 * MOVE_NOTHING. After MOVE_CONFLICT both are as they were, and `out->files` says why. */
int past_rewind(struct session *session, bool force, const struct cancel *cancel,
                struct rewind *out, struct err *e);

/* Summaries as in store/catalog.h, the latest first: a project's, by its real path, or all for
 * NULL. With no store there are none. */
int past_list(const char *project, const struct notifier *notifier, json_t *summaries,
              struct err *e);
