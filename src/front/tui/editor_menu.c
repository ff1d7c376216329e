/* The editor's menu of completions. */
#include <ctype.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/editor_private.h"
#include "front/tui/width.h"

#define WORD_MAX 4096

static void clear(struct completions *menu) {
    free(mem_take(&menu->word));
    strv_drop(&menu->words);
    strv_drop(&menu->hints);
    *menu = (struct completions){menu->completer, menu->is_wanted};
}

void editor_menu_close(struct editor *editor) {
    clear(&editor->menu);
    editor->menu.is_wanted = false;
}

/* Where the word that ends at the caret starts. An open @" keeps it going over spaces. */
static size_t word_start(struct span before) {
    size_t start = 0;
    bool is_quoted = false;

    for (size_t i = 0; i < before.len; i++) {
        char c = before.ptr[i];
        if (c == '"') {
            is_quoted = i == start + 1 && before.ptr[start] == '@';
        } else if (c == '\n' || (!is_quoted && isspace((unsigned char)c))) {
            start = i + 1;
            is_quoted = false;
        }
    }
    return start;
}

/* The word at the caret without its quotes, if it can be completed. */
static char *find_word(const struct typed *typed, size_t *from, size_t *to) {
    struct span before = span_head(buf_span(&typed->text), typed->caret);

    *from = word_start(before);
    *to = typed->caret;
    struct span word = span_after(before, *from);
    if (word.len > WORD_MAX || !utf8_valid(word) || typed_cell_start(typed, *from) != *from) {
        return NULL;
    }
    if (span_skip(&word, "@\"")) {
        *to += span_is(typed_cell(typed, *to), "\"");
        return memchr(word.ptr, '"', word.len) ? NULL : xasprintf("@%.*s", SPAN_ARG(word));
    }
    return span_starts(word, "@") || (*from == 0 && span_starts(word, "/"))
               ? xmemdup(word.ptr, word.len)
               : NULL;
}

/* The caller frees it. With none, the menu is emptied. */
static char *follow_word(struct editor *editor) {
    struct completions *menu = &editor->menu;
    char *word = menu->is_wanted && menu->completer.complete
                     ? find_word(&editor->typed, &menu->from, &menu->to)
                     : NULL;

    if (!word) {
        clear(menu);
    }
    return word;
}

size_t editor_menu_count(struct editor *editor) {
    free(follow_word(editor));
    return editor->menu.words.count;
}

/* Returns whether there are new words. */
static bool update(struct editor *editor, bool is_waiting) {
    struct completions *menu = &editor->menu;
    SCOPED(mem) char *word = follow_word(editor);
    SCOPED(strv) struct strv words = {0};
    SCOPED(strv) struct strv hints = {0};

    if (!word || (menu->word && strcmp(word, menu->word) == 0) ||
        !menu->completer.complete(menu->completer.context, word, is_waiting, &words, &hints)) {
        return false;
    }
    clear(menu);
    menu->word = mem_take(&word);
    strv_add_all(&menu->words, &words);
    strv_add_all(&menu->hints, &hints);
    for (size_t i = 0; i < words.count; i++) {
        menu->chosen = strcmp(words.items[i], menu->word) == 0 ? i : menu->chosen;
    }
    return true;
}

bool editor_complete(struct editor *editor) {
    return update(editor, false);
}

/* A folder is left open, with the caret inside any quotes, so that its files are offered next. */
static void accept_chosen(struct editor *editor) {
    struct completions *menu = &editor->menu;
    struct typed *typed = &editor->typed;
    const char *word = menu->words.items[menu->chosen];
    bool is_folder = span_ends(span_of(word), "/");
    bool needs_quotes = *word == '@' && strpbrk(word, " \t");
    const char *space = is_folder ? "" : " ";
    SCOPED(mem)
    char *text =
        needs_quotes ? xasprintf("@\"%s\"%s", word + 1, space) : xasprintf("%s%s", word, space);
    size_t to = menu->to + (!is_folder && span_is(typed_cell(typed, menu->to), " "));

    typed_remember(typed);
    editor->is_full = !typed_import(typed, menu->from, to, span_of(text), WORD_MAX, SIZE_MAX);
    if (!editor->is_full && is_folder && needs_quotes) {
        typed->caret = typed_cell_start(typed, typed->caret - 1);
    }
    clear(menu);
    menu->is_wanted = is_folder;
}

bool editor_menu_press(struct editor *editor, const struct key *key) {
    struct completions *menu = &editor->menu;
    bool is_tab = key->kind == KEY_TAB && !key->modifiers;
    bool is_enter = key->kind == KEY_ENTER && !key->modifiers;
    bool is_up = key->kind == KEY_UP || key_is_ctrl(key, 'p') || (key->kind == KEY_TAB && !is_tab);
    bool is_down = key->kind == KEY_DOWN || key_is_ctrl(key, 'n');
    bool was_wanted = menu->is_wanted;

    if (!is_tab && !is_enter && !is_up && !is_down && key->kind != KEY_ESCAPE) {
        return false;
    }
    menu->is_wanted |= is_tab;
    if (key->kind != KEY_ESCAPE) { /* which closes what can be seen, or else stops the turn */
        update(editor, true);
    }
    size_t count = editor_menu_count(editor);
    if (count == 0 || (is_enter && strcmp(menu->words.items[menu->chosen], menu->word) == 0)) {
        return false;
    }
    if (is_up || is_down) {
        menu->chosen = (menu->chosen + (is_up ? count - 1 : 1)) % count;
    } else if (key->kind == KEY_ESCAPE) {
        editor_menu_close(editor);
    } else if (was_wanted || count == 1) {
        accept_chosen(editor);
    }
    return true;
}

void editor_menu_draw(const struct editor *editor, size_t indent, size_t count, struct rows *rows) {
    const struct completions *menu = &editor->menu;
    size_t first = MIN(menu->chosen - MIN(menu->chosen, count / 2), menu->words.count - count);
    size_t widest = 0;

    for (size_t i = 0; i < MIN(menu->hints.count, menu->words.count); i++) {
        widest = MAX(widest, width_of(span_of(menu->words.items[i])));
    }
    for (size_t i = first; i < first + count; i++) {
        bool is_chosen = i == menu->chosen;
        size_t hint_column = indent + 2 + widest + 2;

        rows_pad(rows, indent);
        rows_add_fitted(rows, INK_ACCENT, span_of(is_chosen ? "▸ " : "  "));
        rows_add_fitted(rows, is_chosen ? INK_ACCENT | INK_BOLD : INK_PLAIN,
                        span_of(menu->words.items[i]));
        if (i < menu->hints.count && *menu->hints.items[i] && hint_column < rows->columns) {
            rows_pad(rows, hint_column);
            rows_add_fitted(rows, INK_DIM, span_of(menu->hints.items[i]));
        }
        rows_end(rows);
    }
}
