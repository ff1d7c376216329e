/*
 * linebreak.h - where prose goes on to the next row. The text is as width.h wants it.
 */
#pragma once

#include "core/span.h"

/* Moves one row of at most `columns` off `text`, and the spaces after it. It ends at a space or
 * beside a wide character, as Chinese and Japanese do. A word that is too long for a row is split,
 * and one character is taken however wide it is. */
struct span linebreak_next(struct span *text, size_t columns);

/* Whether that row is the same whatever is added to `text`. It is so once a few rows' worth of
 * bytes is there. */
bool linebreak_is_settled(struct span text, size_t columns);
