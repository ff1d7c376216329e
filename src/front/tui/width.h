/*
 * width.h - how text lies on a terminal's cells. The text is valid UTF-8 with no control character.
 */
#pragma once

#include "core/span.h"

/* Moves the first grapheme cluster of `text`, which is not empty, to `cluster`. Returns its
 * columns.
 */
size_t width_next(struct span *text, struct span *cluster);

size_t width_of(struct span text);

/* The longest start that takes no more than `columns`. */
struct span width_head(struct span text, size_t columns);
