/*
 * dialog.h - a question in the editor's place: keys in, rows out. No I/O.
 *
 * No single key answers one. It takes Enter, after a word that is exactly an answer or after the
 * arrows have chosen one.
 */
#pragma once

#include "front/tui/editor.h"

enum dialog_kind {
    DIALOG_CHOICE, /* a few answers, each with its words */
    DIALOG_PICKER, /* a list, which typing narrows */
    DIALOG_FIELD,  /* a text to edit */
};

struct dialog_item {
    const char *label;
    const char *detail; /* may be NULL */
    const char *words;  /* for a choice, between spaces; the first is shown */
    bool takes_reason;  /* more words may follow its own */
};

enum dialog_outcome {
    DIALOG_OPEN,
    DIALOG_ANSWERED,
    DIALOG_DISMISSED, /* never a choice, where Esc stops the turn */
    DIALOG_STRAY,     /* Enter came after text that is no answer; it is still open */
    DIALOG_UNUSED,    /* as EDITOR_UNUSED */
};

/* The owner sets the first members, which are borrowed, and calls dialog_open(). */
struct dialog {
    enum dialog_kind kind;
    const char *title;
    const struct dialog_item *items;
    size_t count;
    size_t chosen; /* a picker's to begin with; then the answer */

    struct editor *line;
};

void dialog_open(struct dialog *dialog, struct span text);
void dialog_drop(struct dialog *dialog);

enum dialog_outcome dialog_press(struct dialog *dialog, const struct key *key);

/* Once answered: a field's text, or what follows a choice's word. Valid until the next call. */
struct span dialog_text(const struct dialog *dialog);

struct caret dialog_draw(struct dialog *dialog, size_t rows_max, struct rows *passing);
