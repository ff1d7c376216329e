/*
 * screen.h - what a program wrote to a terminal, as the lines that a person would have read.
 *
 * Only the current line is modelled: carriage returns, backspaces and erasures redraw it, a move to
 * another row ends it, and every other escape sequence is dropped. The bytes may be anything, and
 * split anywhere. Memory is fixed, and there is no I/O.
 */
#pragma once

#include "core/buf.h"

/* A longer line is passed on in pieces, and only its last piece can be redrawn. */
#define SCREEN_CELLS 2048

enum screen_state {
    SCREEN_TEXT,
    SCREEN_ESCAPE,
    SCREEN_SEQUENCE, /* after ESC [ */
    SCREEN_STRING,   /* a title, a link or the like */
};

/* The owner sets the first two members, and zeroes the rest. */
struct screen {
    void (*emit)(void *context, struct span text); /* valid UTF-8; a line ends with its newline */
    void *context;

    uint32_t cells[SCREEN_CELLS];
    size_t length, cursor;
    bool is_redrawn;
    bool is_fresh; /* the line has changed since it was last emitted */
    enum screen_state state;
    size_t parameter;
    char character[4]; /* the bytes so far */
    size_t character_len;
};

void screen_write(struct screen *screen, struct span bytes);

/* Emits the unfinished line, such as a prompt, if it is fresh. Should it change again, it is
 * emitted again whole. */
void screen_flush(struct screen *screen);

/* Whether the cursor stands behind text that ends as prompts do: in one of ":?>$#])". */
bool screen_shows_prompt(const struct screen *screen);
