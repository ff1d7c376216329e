/*
 * account.h - puts into words what became of an apply or an undo.
 */
#pragma once

#include "front/console.h"
#include "session/changes.h"

/* On stderr. `failure` is NULL after a success. */
void account_tell_move(struct console *console, const struct move *move,
                       const struct move_result *result, const struct err *failure);

/* The same as plain lines, for front/slash.h. */

/* After a success. `deed` starts the first line, as in "Applied". */
void account_add_move(const struct move_result *result, const char *deed, struct buf *out);

/* After a failure: lists its conflicts, if it has any, and adds to `e` what to do about them. */
void account_add_conflicts(const struct move *move, const struct move_result *result,
                           struct buf *out, struct err *e);
