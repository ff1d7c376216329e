/*
 * asking.h - the questions that a conversation puts to the user. Each waits for its answer, on a
 * thread of the conversation's.
 */
#pragma once

#include "front/tui/desk.h"

/* As the `ask` and the `approve` of a struct event_sink. */
int asking_allow(struct desk *shared, const char *target, const struct cancel *cancel,
                 struct err *e);
int asking_approve(struct desk *desk, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e);

/* Offers `labels`, each beside one of `details`, with the mark on `*chosen`. Returns 1 once that is
 * set, and 0 if the user wants none. */
int asking_pick(struct desk *desk, const char *title, const struct strv *labels,
                const struct strv *details, size_t *chosen, const struct cancel *cancel,
                struct err *e);
