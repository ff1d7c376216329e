/*
 * diff.h - puts into words a conversation's changes, and what became of an apply or an undo.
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

/* The same as plain lines, for front/slash.h. */

/* For reading, but with its control characters as they are. It stops at a whole line, with -EFBIG,
 * once `out` is full. */
int diff_add_patch(const struct changes_view *view, struct buf *out, struct err *e);

int diff_add_summary(const struct changes_view *view, struct buf *out, struct err *e);

/* After a success. `deed` starts the first line, as in "Applied". */
void diff_add_move(const struct move_result *result, const char *deed, struct buf *out);

/* After a failure: lists its conflicts, if it has any, and adds to `e` what to do about them. */
void diff_add_conflicts(const struct move *move, const struct move_result *result, struct buf *out,
                        struct err *e);
