/*
 * width.h - how text lies on a terminal's cells. The text is valid UTF-8 with no control character.
 *
 * An emoji takes two columns however many code points it has, as Unicode asks. Older terminals draw
 * some sequences narrower or wider than that, so whoever draws must not depend on it.
 */
#pragma once

#include "core/span.h"

/* A cluster that would pass either limit is split. */
#define WIDTH_CLUSTER_BYTES 128
#define WIDTH_CLUSTER_COLUMNS 4

/* Moves the first grapheme cluster of `text`, which is not empty, to `cluster`. Returns its
 * columns: none for a mark with nothing to sit on. */
size_t width_next(struct span *text, struct span *cluster);

size_t width_of(struct span text);

/* The longest start that takes no more than `columns`. */
struct span width_head(struct span text, size_t columns);
