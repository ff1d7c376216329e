/*
 * editor_text.h - the editor's text, its caret and its past.
 *
 * Long stretches are folded: kept aside, with a short mark in their place. What is left never
 * passes TYPED_MAX, so a key costs the same however much was pasted. A cell is what the caret steps
 * over: a grapheme cluster, a control character or a mark.
 */
#pragma once

#include "core/buf.h"

#define TYPED_MAX (32 * KIB)
#define TYPED_UNDO_MAX 128
#define TYPED_AT_DRAFT SIZE_MAX

struct fold {
    char *text; /* NULL in a free slot */
    size_t len, lines;
    bool is_used;
};

struct version {
    char *text;
    size_t caret, place;
};

/* The buffers hold valid UTF-8 with no NUL, and marks. */
struct typed {
    struct buf text;
    size_t caret; /* always between cells */
    size_t place; /* in the history that the text came from, or TYPED_AT_DRAFT */
    struct buf killed;
    struct buf draft;    /* the text that an earlier prompt is shown in place of */
    struct buf searched; /* the text when a search began */
    struct version versions[TYPED_UNDO_MAX];
    size_t version_count;
    struct fold *folds;
    size_t fold_count;
    size_t fold_cost;
};

void typed_init(struct typed *typed);
void typed_drop(struct typed *typed);

/* The cell that starts at `at`; empty at the end. */
struct span typed_cell(const struct typed *typed, size_t at);

/* The start of the cell that the byte at `at` is in. */
size_t typed_cell_start(const struct typed *typed, size_t at);

/* NULL unless `cell` is a mark. */
const struct fold *typed_fold(const struct typed *typed, struct span cell);

/* Puts `text`, which may hold marks, in place of the cells from `from` to `to`, and the caret
 * behind it. False if the whole would pass the limit. */
bool typed_replace(struct typed *typed, size_t from, size_t to, struct span text);

/* The same for any bytes from outside. They are folded if they pass either number. */
bool typed_import(struct typed *typed, size_t from, size_t to, struct span bytes, size_t len_max,
                  size_t lines_max);

/* Notes the text as it is, for typed_undo() to come back to. */
void typed_remember(struct typed *typed);
void typed_undo(struct typed *typed);

/* The text with nothing folded, to be freed. */
char *typed_whole(const struct typed *typed);

/* Keeps only `killed`. */
void typed_clear(struct typed *typed);
