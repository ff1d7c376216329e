/* Earlier prompts in the editor: one by one, or by a search. */
#include "core/utf8.h"
#include "front/tui/editor_private.h"
#include "front/tui/width.h"

#define QUERY_MAX 256

static void show(struct editor *editor, size_t place) {
    struct typed *typed = &editor->typed;

    if (editor->typed.place == TYPED_AT_DRAFT) {
        buf_clear(&typed->draft);
        buf_add(&typed->draft, buf_span(&typed->text));
    }
    if (place >= editor->history->count) {
        typed_replace(typed, 0, typed->text.len, buf_span(&typed->draft));
        editor->typed.place = TYPED_AT_DRAFT;
    } else {
        typed_import(typed, 0, typed->text.len, span_of(editor->history->items[place]),
                     EDITOR_UNFOLDED_MAX, SIZE_MAX);
        editor->typed.place = place;
    }
}

void editor_browse(struct editor *editor, bool is_back) {
    size_t place = MIN(editor->typed.place, editor->history->count);

    if (is_back ? place > 0 : editor->typed.place != TYPED_AT_DRAFT) {
        typed_remember(&editor->typed);
        show(editor, is_back ? place - 1 : place + 1);
    }
}

void editor_search_open(struct editor *editor) {
    struct typed *typed = &editor->typed;

    typed_remember(typed);
    editor->search = (struct search){.is_open = true,
                                     .query = BUF_INIT(QUERY_MAX),
                                     .origin = editor->typed.place,
                                     .caret = typed->caret};
    buf_clear(&typed->searched);
    buf_add(&typed->searched, buf_span(&typed->text));
}

void editor_search_close(struct editor *editor) {
    buf_drop(&editor->search.query);
    editor->search = (struct search){0};
}

static void go_back_to_origin(struct editor *editor) {
    struct search *search = &editor->search;
    struct typed *typed = &editor->typed;

    typed_replace(typed, 0, typed->text.len, buf_span(&typed->searched));
    typed->caret = search->caret;
    editor->typed.place = search->origin;
    search->from = search->to = 0;
    search->has_failed = false;
}

/* Case counts only if the query has a capital. */
static const char *find(const char *prompt, const char *query) {
    if (strnlen(prompt, EDITOR_UNFOLDED_MAX + 1) > EDITOR_UNFOLDED_MAX) {
        return NULL;
    }
    return strpbrk(query, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? strstr(prompt, query)
                                                        : strcasestr(prompt, query);
}

/* Looks from `place` on, in steps of 1 or -1, at every prompt but those that are `unwanted`. */
static void seek(struct editor *editor, size_t place, int step, const char *unwanted) {
    struct search *search = &editor->search;

    if (search->query.len == 0) {
        go_back_to_origin(editor);
        return;
    }
    search->has_failed = true;
    for (; place < editor->history->count; place += (size_t)step) {
        const char *prompt = editor->history->items[place];
        const char *match = find(prompt, buf_text(&search->query));

        if (match && strcmp(prompt, unwanted) != 0) {
            show(editor, place);
            search->has_failed = false;
            search->from = typed_cell_start(&editor->typed, (size_t)(match - prompt));
            search->to = (size_t)(match - prompt) + search->query.len;
            editor->typed.caret = search->from;
            return;
        }
    }
}

static void drop_last_cluster(struct buf *query) {
    struct span rest = buf_span(query), cluster = {0};

    while (rest.len > 0) {
        width_next(&rest, &cluster);
    }
    buf_truncate(query, query->len - cluster.len);
}

/* As in readline, any other key ends the search and then does what it always does. */
bool editor_search_press(struct editor *editor, const struct key *key) {
    struct search *search = &editor->search;
    size_t count = editor->history->count;
    size_t place = search->to > 0 ? editor->typed.place : count;

    if (!search->is_open) {
        return false;
    }
    if ((key->kind == KEY_TEXT && !key->modifiers) || key->kind == KEY_PASTE) {
        buf_add(&search->query, utf8_head(key->text, buf_room(&search->query)));
        seek(editor, MIN(place, count - 1), -1, "");
    } else if (key->kind == KEY_BACKSPACE) {
        drop_last_cluster(&search->query);
        seek(editor, count - 1, -1, "");
    } else if (key_is_ctrl(key, 'r') || key_is_ctrl(key, 's')) {
        int step = key_is_ctrl(key, 'r') ? -1 : 1;
        seek(editor, place + (size_t)step, step, buf_text(&editor->typed.text));
    } else {
        /* Enter must not send a prompt that was not asked for. */
        bool is_used = key->kind == KEY_ESCAPE || key->kind == KEY_TAB || key_is_ctrl(key, 'g') ||
                       (key->kind == KEY_ENTER && (search->has_failed || search->to == 0));
        if (key_is_ctrl(key, 'g') || key_is_ctrl(key, 'c')) {
            go_back_to_origin(editor);
        }
        editor_search_close(editor);
        return is_used;
    }
    return true;
}

size_t editor_search_draw(const struct editor *editor, struct rows *rows) {
    const struct search *search = &editor->search;

    rows_add_fitted(rows, search->has_failed ? INK_WARNING : INK_DIM,
                    span_of(search->has_failed ? "no match: " : "search: "));
    rows_add_fitted(rows, INK_PLAIN, buf_span(&search->query));
    size_t column = MIN(rows->width, rows->columns - 1);
    rows_end(rows);
    return column;
}
