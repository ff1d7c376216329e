/*
 * herald.h - a session's events, as the updates that an editor is sent.
 *
 * An editor has a place for words and questions only during a turn. At other times a notice waits
 * for the next one, and a question is refused.
 */
#pragma once

#include <pthread.h>

#include "front/acp/toolcall.h"
#include "front/refusals.h"

struct herald {
    struct toolcalls calls; /* its link and its session are the herald's too */
    bool has_banners;       /* the editor shows notices apart from the conversation */
    bool has_title, is_replaying;
    json_t *message_id; /* of the model's reply that is under way, or NULL */
    struct refusals refusals;

    pthread_mutex_t lock; /* guards the rest, since a notice may come from any thread */
    struct console log;
    bool is_in_turn;
    struct strv waiting;
};

void herald_init(struct herald *herald, const struct link *link, const struct session *session,
                 bool has_banners, bool is_verbose);
void herald_drop(struct herald *herald);

struct event_sink herald_sink(struct herald *herald);

void herald_begin_turn(struct herald *herald);
void herald_end_turn(struct herald *herald);

/* Sends a stored conversation. */
int herald_replay(struct herald *herald, const char *id, struct err *e);

/* Something of hutch's own that the user should know. */
void herald_notice(struct herald *herald, const char *format, ...) PRINTF(2);

/* A whole message, in Markdown. */
void herald_say(struct herald *herald, struct span text);

void herald_title(struct herald *herald, const char *title);

/* How full the model's window is, if its size is known. */
void herald_usage(const struct herald *herald);
