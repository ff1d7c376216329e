/*
 * lines.h - compares and merges text by lines, with libgit2, which is loaded on first use.
 *
 * Only buffers are handed to it, so no git config, attribute or filter has a say. Lines end at "\n"
 * and are otherwise bytes.
 */
#pragma once

#include "snapshot/merge/patch.h"

/* A comparison takes some 150 bytes for each line. Longer files are not merged, and differ in one
 * hunk. */
#define LINES_MAX 250000

/* As git has it: there is a NUL near the start. */
bool lines_are_binary(struct span content);

/* Writes the hunks of a unified diff. */
int lines_diff(struct span before, struct span after, struct patch_sink sink, struct err *e);

bool lines_can_merge(struct span text);

/* For three texts that can be merged. Returns 1 and adds to `out` if the changes that both sides
 * made to `base` fit together, or 0. */
int lines_merge(struct span base, struct span one, struct span other, struct buf *out,
                struct err *e);
