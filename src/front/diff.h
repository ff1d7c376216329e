/*
 * diff.h - prints a conversation's changes, and what became of an apply or an undo.
 */
#pragma once

#include "front/console.h"
#include "session/changes.h"

/* On stdout. For a terminal, or with `colours`, it is for reading, and every control character is
 * spelled out. Otherwise it is the exact patch. */
int diff_print(const struct changes_view *view, bool colours, struct err *e);

/* On stdout: a line for each file, with how many of its lines came and went. */
int diff_print_summary(const struct changes_view *view, struct err *e);

/* On stderr. `failure` is NULL after a success. */
void diff_tell_move(struct console *console, const struct move *move,
                    const struct move_result *result, const struct err *failure);
