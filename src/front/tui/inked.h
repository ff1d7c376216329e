/*
 * inked.h - styled text that has not been broken into rows yet.
 */
#pragma once

#include "front/tui/rows.h"

struct inked {
    struct buf text; /* spelled out, so it can be measured */
    struct buf inks; /* a uint16_t for each byte of it */
};

#define INKED_INIT ((struct inked){ROWS_BUF_INIT, ROWS_BUF_INIT})

void inked_drop(struct inked *inked);

/* A tab becomes one space. */
void inked_add(struct inked *inked, unsigned ink, struct span text);

/* The first row of at most `columns`. */
struct span inked_peek(const struct inked *inked, size_t columns);

/* Moves that row to the current one of `rows`, and drops the spaces after it. */
void inked_move(struct inked *inked, size_t columns, struct rows *rows);

void inked_skip_spaces(struct inked *inked);

/* `inner` within `outer`: the manners of both, and the inner colour if there is one. */
static inline unsigned ink_within(unsigned outer, unsigned inner) {
    return (inner & INK_COLOURS ? outer & ~(unsigned)INK_COLOURS : outer) | inner;
}
