/*
 * rows.h - what is to be drawn, as rows of styled text. No I/O.
 *
 * This is the only way to the interactive screen. Whatever goes in is text: a control character, an
 * escape, a bidirectional override or an invalid byte is spelled out. The only sequences that come
 * out are our own colours, and none stays on past the end of its row. Code may keep its tabs.
 */
#pragma once

#include "core/buf.h"

/* A colour, or none, with any of the manners. */
enum ink {
    INK_PLAIN = 0,
    INK_ACCENT = 1,
    INK_GOOD,
    INK_BAD,
    INK_WARNING,
    INK_CODE,
    INK_COLOURS = 0xf,

    INK_BOLD = 1 << 4,
    INK_DIM = 1 << 5,
    INK_ITALIC = 1 << 6,
    INK_UNDERLINE = 1 << 7,
    INK_STRIKE = 1 << 8,
    INK_REVERSE = 1 << 9,
};

struct rows {
    size_t columns; /* of the terminal */
    bool has_colours;
    struct buf bytes; /* each finished row ends with "\n" */
    size_t *widths;   /* of each finished row */
    size_t count;
    size_t width;    /* of the row that is being written */
    unsigned ink;    /* that is on */
    bool keeps_tabs; /* of code, for rows that are written once and never measured again */
};

/* For what is made of text that is in memory already. */
#define ROWS_BUF_INIT BUF_INIT(SIZE_MAX / 16)

struct rows rows_new(size_t columns, bool has_colours);
void rows_drop(struct rows *rows);
void rows_clear(struct rows *rows);

/* Adds to the current row, however wide that makes it. A tab becomes spaces, and a newline ^J. */
void rows_add(struct rows *rows, unsigned ink, struct span text);
void rows_printf(struct rows *rows, unsigned ink, const char *format, ...) PRINTF(3);

/* As rows_add(), for text that may be copied: tabs go to the terminal's own stops. */
void rows_add_code(struct rows *rows, unsigned ink, struct span text);

/* As rows_add(), but what would pass the last column gives way to an ellipsis. */
void rows_add_fitted(struct rows *rows, unsigned ink, struct span text);

/* Adds whole lines, broken between words, and ends the last. Further rows start with `indent`
 * spaces. */
void rows_add_wrapped(struct rows *rows, unsigned ink, struct span text, size_t indent);

/* Moves to the current row as much of `spelled` as fits, and at least one character. */
void rows_add_part(struct rows *rows, unsigned ink, struct span *spelled);

/* Adds spaces up to `column`. */
void rows_pad(struct rows *rows, size_t column);

/* How many columns the current row has left. */
size_t rows_room(const struct rows *rows);

void rows_end(struct rows *rows);

/* Adds to `out` what rows_add() would show of `text` from `column` on, which width.h can measure.
 * Returns the column after it. */
size_t rows_spell(struct buf *out, struct span text, size_t column);
