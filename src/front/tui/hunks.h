/*
 * hunks.h - differences, drawn with line numbers and in colour.
 */
#pragma once

#include "front/tui/rows.h"

/* Stands before the rest of a line that was too long for its row. */
#define HUNKS_GOES_ON "┆ "

struct hunks_tally {
    size_t added, removed;
    size_t folded; /* lines that were not drawn */
};

/* What became of a file. Lines past `rows_max` rows are only counted, and long lines are cut;
 * with SIZE_MAX, neither. */
struct hunks_tally hunks_draw_change(struct span before, struct span after, size_t rows_max,
                                     struct rows *rows);

/* What is to become of a part of a file: every line of both, with no numbers. */
void hunks_draw_excerpt(struct span before, struct span after, struct rows *rows);

/* A unified diff of any number of files. A line that is no part of one is shown as it is. */
void hunks_draw_patch(struct span patch, struct rows *rows);
