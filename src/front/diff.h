/*
 * diff.h - puts into words a conversation's changes.
 */
#pragma once

#include "session/changes.h"

/* On stdout. For a terminal, or with `colours`, it is for reading, and every control character is
 * spelled out. Otherwise it is the exact patch. */
int diff_print(const struct changes_view *view, bool colours, struct err *e);

/* On stdout: a line for each file, with how many of its lines came and went. */
int diff_print_summary(const struct changes_view *view, struct err *e);

/* The same as plain lines, for front/slash.h. */

/* For reading, but with its control characters as they are. It stops at a whole line, with -EFBIG,
 * once `out` is full. */
int diff_add_patch(const struct changes_view *view, struct buf *out, struct err *e);

int diff_add_summary(const struct changes_view *view, struct buf *out, struct err *e);

/* A path on one line, whatever it holds. The caller frees it. */
char *diff_show_path(const char *path);
