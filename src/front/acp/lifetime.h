/*
 * lifetime.h - how a chat gets its session and its sandbox, and how it loses them.
 *
 * An editor cannot show a question about a session that it has not been given yet. So a session
 * whose project needs trust is given at once, and opens at its first prompt.
 */
#pragma once

#include "front/acp/chat.h"

/* The duties for the methods of these names. */
int lifetime_new(struct errand *errand, struct err *e);
int lifetime_load(struct errand *errand, struct err *e);
int lifetime_resume(struct errand *errand, struct err *e);
int lifetime_close(struct errand *errand, struct err *e);
int lifetime_delete(struct errand *errand, struct err *e);

/* During a turn: opens the session unless it is open, and asks for trust if that is needed. */
int lifetime_ensure_open(struct chat *chat, const struct cancel *cancel, struct err *e);

/* Returns once the sandbox is gone. Fails if something of the session could not be saved. */
int lifetime_end(struct chat *chat, struct err *e);
