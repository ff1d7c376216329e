/*
 * markdown.h - a model's reply, made into rows as it arrives. No I/O.
 *
 * The finished rows are the same however the text was split. Time and memory are in proportion to
 * the text, whatever it is.
 */
#pragma once

#include "front/tui/rows.h"

struct markdown;

/* `ink` is added to all of it: INK_DIM for reasoning. */
struct markdown *markdown_new(unsigned ink);
void markdown_drop(struct markdown **markdown);

/* Adds the rows that nothing later can change. Prose is broken between words at the width that
 * `finished` has just now. A line of code is left whole, so that it copies whole. */
void markdown_feed(struct markdown *markdown, struct span text, struct rows *finished);

/* Adds the rest as it looks so far, to be drawn again later. */
void markdown_preview(const struct markdown *markdown, struct rows *passing);

/* Adds the rest for good, and starts afresh. */
void markdown_finish(struct markdown *markdown, struct rows *finished);
