/*
 * markdown_private.h - the parts that markdown.c puts together.
 *
 * Whatever is not clearly markup stays as it was written, so that no part of a reply is lost.
 */
#pragma once

#include "front/tui/inked.h"

/* Whether `c` is one of `set`. A NUL is not. */
static inline bool is_one_of(const char *set, char c) {
    return c != '\0' && strchr(set, c) != NULL;
}

/* The byte at `offset`, or a space past the end. */
static inline char byte_at(struct span text, size_t offset) {
    return (char)(offset < text.len ? text.ptr[offset] : ' ');
}

/* How many bytes at the start of `text` are of `set`. */
static inline size_t run_of(struct span text, const char *set) {
    size_t len = 0;

    while (len < text.len && is_one_of(set, text.ptr[len])) {
        len++;
    }
    return len;
}

/* markdown_inline.c: emphasis, code, links and escapes within one line. */

struct phrasing {
    unsigned ink;
    bool keeps_marks; /* where there are no colours to stand for them */
    char last;        /* the byte before, or NUL */
    unsigned depth;
};

/* Moves text from `line` to `out`. Unless the line `is_whole`, it leaves what later bytes could
 * give another meaning, which is never more than 1 KiB. */
void phrasing_read(struct phrasing *phrasing, struct span *line, bool is_whole, struct inked *out);

/* markdown_margin.c: the quotes and list items that a line stands in. */

#define MARGIN_LEVELS_MAX 10

struct margin_level {
    bool is_quote;
    bool is_told;                /* its marker has been drawn */
    size_t least_indent, indent; /* in the source: of a line that belongs to it, and of its text */
    char marker[24];
    unsigned marker_ink;
};

struct margin {
    struct margin_level levels[MARGIN_LEVELS_MAX];
    size_t depth;
    unsigned ink;
};

/* Removes up to `most` columns of spaces and tabs from `line`, and returns how many. */
size_t margin_unindent(struct span *line, size_t most);

/* Removes from `line` the marks of the levels that it goes on with, and returns how many those
 * are. */
size_t margin_match(const struct margin *margin, struct span *line);

/* Adds the level that `line` starts, if it starts one, and removes its marker. */
bool margin_open(struct margin *margin, struct span *line);

/* Starts a row, with no more than half of its columns. */
void margin_draw(struct margin *margin, struct rows *rows);

/* The columns that margin_draw() leaves. */
size_t margin_room(const struct margin *margin, const struct rows *rows);

/* Gives `text` the new markers that margin_draw() has no room for. */
void margin_spill(struct margin *margin, const struct rows *rows, struct inked *text);

/* An empty row, but for the bars of the quotes among the first `depth` levels. */
void margin_draw_gap(const struct margin *margin, size_t depth, struct rows *rows);

/* markdown_table.c: a table, which is held back a screenful at a time to measure its columns. */

#define TABLE_COLUMNS_MAX 24

struct table {
    struct buf head; /* the line that may turn out to be its header; empty if there is none */
    struct buf body; /* the lines not drawn yet, each with its newline */
    size_t body_lines;
    size_t count; /* of columns; 0 until the line of dashes has come */
    struct table_column {
        size_t width;         /* of its widest cell so far */
        size_t halves_before; /* how much of a cell's spare room goes in front: 0, 1 or 2 */
    } columns[TABLE_COLUMNS_MAX];
    bool is_begun; /* some of it has been drawn */
};

/* For the line after the head, and each further one. False if it is no part of the table. */
bool table_take(struct table *table, struct span line, struct margin *margin, struct rows *rows);

/* Draws the lines that are held. */
void table_draw(struct table *table, struct margin *margin, struct rows *rows);

/* markdown_code.c: light colouring for the lines of a code block. */

struct highlighter {
    const struct language *language; /* NULL for one that we do not know */
    const struct passage *open;      /* a comment or string that goes on from an earlier line */
};

/* `info` is what follows the opening fence. */
struct highlighter highlighter_for(struct span info);

void highlighter_add(struct highlighter *highlighter, unsigned ink, struct span line,
                     struct rows *rows);
