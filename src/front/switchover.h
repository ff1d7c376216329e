/*
 * switchover.h - /clear and /resume: one conversation ends, and another opens in its place.
 *
 * The next has the settings of the first, but for its attachments, and the model of the last. It
 * gets a new sandbox, which may need the old one's ports, so the two are never open at once.
 */
#pragma once

#include "session/session.h"

/* What the later sessions borrow. It starts zeroed, must not move, and must outlive them. */
struct switchover {
    struct settings settings;
    char *id, *model;
};

void switchover_drop(struct switchover *switchover);

/* Adds the summaries of the project's other conversations, as past_list() does. */
int switchover_list(struct session *session, json_t *summaries, struct err *e);

/* The whole id of the conversation whose id starts as typed, if it can be resumed. It changes
 * nothing, so a slip costs the user no sandbox. */
int switchover_find(struct session *session, const char *typed, char **id, struct err *e);

/* Ends the open session, and opens a stored conversation in the same struct and with the same
 * sink; or a new one, if `id` is NULL. If the stored one fails to open, a notice says why and a new
 * one is tried. After a failure none is open, as after one of session_open(). */
enum status switchover_make(struct switchover *switchover, struct session *session, const char *id,
                            const struct cancel *cancel, struct err *e);
