/*
 * editor.h - the text that is being typed: keys in, rows out. It knows of no terminal.
 */
#pragma once

#include "core/strv.h"
#include "front/tui/keys.h"
#include "front/tui/rows.h"

#define EDITOR_TEXT_MAX (4 * MIB)

/* Adds to `words` what could stand in place of `word`: "/NAME" at the very start of the text, or
 * "@PATH" anywhere, each with its mark. `hints` gets a few words on each, or stays empty. Unless
 * a key `is_waiting` for them, it may give up and return false. The editor may be set meanwhile. */
struct completer {
    bool (*complete)(void *context, const char *word, bool is_waiting, struct strv *words,
                     struct strv *hints);
    void *context;
};

enum editor_outcome {
    EDITOR_HANDLED,
    EDITOR_SUBMITTED, /* see editor_take() */
    EDITOR_UNUSED,    /* such as Ctrl-C, Ctrl-Z, Ctrl-L, Ctrl-D with no text, Esc with no menu */
    EDITOR_FULL,      /* the key or paste would pass the limit, and was left out */
};

struct editor;

/* `history` holds earlier prompts, the oldest first; it is borrowed, and may grow. It and
 * `completer.complete` may be NULL. */
struct editor *editor_new(const struct strv *history, struct completer completer);
void editor_drop(struct editor **editor);

enum editor_outcome editor_press(struct editor *editor, const struct key *key);

/* Brings the menu up to date with the text, which drawing does not wait for. Returns whether it
 * needs drawing again. */
bool editor_complete(struct editor *editor);

bool editor_is_empty(const struct editor *editor);

/* The whole text, until the next call. */
struct span editor_text(struct editor *editor);

/* Can be undone. */
void editor_set(struct editor *editor, struct span text);

/* The whole text, which the caller frees. The editor is empty again. */
char *editor_take(struct editor *editor);

struct caret {
    size_t row, column; /* among all of the rows, from 0 */
};

/* Adds at most `rows_max` rows, none wider than the terminal: `prompt` and the text around the
 * caret, or else `placeholder`; then the search or the menu of completions. */
struct caret editor_draw(struct editor *editor, const char *prompt, const char *placeholder,
                         size_t rows_max, struct rows *passing);
