/*
 * card.h - one tool call on the screen: while it waits, while it runs, and for good. No I/O.
 */
#pragma once

#include "agent/event.h"
#include "front/tui/rows.h"

struct card;

/* Copies what it needs. */
struct card *card_new(const struct tool_call *call);
void card_drop(struct card **card);

/* Keeps only the last few lines, so memory is fixed. */
void card_add_output(struct card *card, struct span output);

/* Its heading, behind `glyph`, and those lines. No row is wider than the terminal. */
void card_draw_running(const struct card *card, const char *glyph, struct rows *passing);

/* `result` is its EVENT_TOOL_RESULT. An edit is shown as a diff. Output is folded, unless the user
 * ran the command: then its lines are left whole. */
void card_draw_finished(const struct card *card, const struct event *result, int64_t took_ms,
                        struct rows *finished);

/* For an approval: all of the call, with nothing folded. */
void card_draw_request(const struct tool_call *call, struct rows *finished);
