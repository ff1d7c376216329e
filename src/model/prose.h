/*
 * prose.h - tell what a model says from what it only quotes. No I/O.
 */
#pragma once

#include "core/span.h"

/* A place in Markdown. Start it with the text, and the rest zeroed. */
struct prose {
    struct span rest;
    struct span fence; /* that opened the code block we are in */
    size_t ticks;      /* that opened the inline code we are in */
    bool is_mid_line;
};

/* Moves to the next "<" that is outside code blocks, inline code and block quotes, or fails at the
 * end. `tag` is the text from there on. */
bool prose_next_tag(struct prose *prose, struct span *tag);
