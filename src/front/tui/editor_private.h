/*
 * editor_private.h - what the editor's files share.
 */
#pragma once

#include "front/tui/editor.h"
#include "front/tui/editor_text.h"

/* A longer text that is set or recalled is folded, and no search looks into it. */
#define EDITOR_UNFOLDED_MAX (TYPED_MAX / 2)

/* What a key did, where the next of its kind carries on with it. */
enum stroke {
    STROKE_OTHER,
    STROKE_TYPE,
    STROKE_ERASE,
    STROKE_KILL,
    STROKE_CLIMB,
};

struct completions {
    struct completer completer;
    bool is_wanted;
    char *word;      /* that `words` are for; NULL if there is none */
    size_t from, to; /* where it stands */
    struct strv words, hints;
    size_t chosen;
};

struct search {
    bool is_open, has_failed;
    struct buf query;
    size_t origin;   /* the editor's place when it began */
    size_t caret;    /* and its caret */
    size_t from, to; /* of the match */
};

struct editor {
    struct typed typed;
    char *whole;              /* what editor_text() last gave */
    enum stroke last, stroke; /* of the key before, and of this one */
    bool is_full;             /* this key did not fit */

    const struct strv *history;
    struct search search;
    struct completions menu;

    size_t room;    /* columns for text, when it was last drawn */
    size_t top_row; /* the first that was shown */
    size_t goal;    /* the column that Up and Down aim for */
};

/* editor_layout.c: moves the caret a row up or down. False if there is none. */
bool editor_climb(struct editor *editor, bool is_up);

/* editor_history.c. The search and the menu return whether they used the key. */
void editor_browse(struct editor *editor, bool is_back);
void editor_search_open(struct editor *editor);
void editor_search_close(struct editor *editor);
bool editor_search_press(struct editor *editor, const struct key *key);
size_t editor_search_draw(const struct editor *editor, struct rows *rows); /* the caret's column */

/* editor_menu.c */
void editor_menu_close(struct editor *editor);
size_t editor_menu_count(struct editor *editor); /* perhaps of an earlier form of the word */
bool editor_menu_press(struct editor *editor, const struct key *key);
void editor_menu_draw(const struct editor *editor, size_t indent, size_t count, struct rows *rows);
