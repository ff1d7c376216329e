#include "front/tui/dialog.h"

#include "core/mem.h"

#define LISTED_MAX 10
#define WORD_COLUMNS 5

void dialog_open(struct dialog *dialog, struct span text) {
    dialog->line = editor_new(NULL, (struct completer){0});
    editor_set(dialog->line, text);
}

void dialog_drop(struct dialog *dialog) {
    editor_drop(&dialog->line);
}

static struct span first_word(struct span text) {
    size_t len = 0;

    while (len < text.len && !strchr(" ,:", text.ptr[len])) {
        len++;
    }
    return span_head(text, len);
}

static bool is_answered_by(const struct dialog_item *item, struct span typed) {
    struct span words = span_of(item->words), word, first = first_word(typed);

    while (span_split(&words, ' ', &word)) {
        if (word.len == first.len && strncasecmp(word.ptr, first.ptr, word.len) == 0) {
            return first.len == typed.len || item->takes_reason;
        }
    }
    return false;
}

/* The count if the line is no answer. */
static size_t find_answer(const struct dialog *dialog) {
    struct span typed = span_trim(editor_text(dialog->line));
    size_t i = 0;

    while (i < dialog->count && !is_answered_by(&dialog->items[i], typed)) {
        i++;
    }
    return i;
}

struct span dialog_text(const struct dialog *dialog) {
    struct span text = editor_text(dialog->line), typed = span_trim(text);

    return dialog->kind == DIALOG_FIELD ? text
                                        : span_trim(span_after(typed, first_word(typed).len + 1));
}

static bool is_listed(const struct dialog *dialog, size_t index) {
    const struct dialog_item *item = &dialog->items[index];
    struct span typed = span_trim(editor_text(dialog->line));
    SCOPED(mem) char *wanted = xmemdup(typed.ptr, typed.len);

    return dialog->kind == DIALOG_CHOICE || strcasestr(item->label, wanted) ||
           (item->detail && strcasestr(item->detail, wanted));
}

/* The next that is listed, going round. The count if there is none. */
static size_t step(const struct dialog *dialog, size_t from, bool is_forward) {
    size_t count = dialog->count, index = from < count ? from : is_forward ? count - 1 : 0;

    for (size_t tried = 0; tried < count; tried++) {
        index = (index + (is_forward ? 1 : count - 1)) % count;
        if (is_listed(dialog, index)) {
            return index;
        }
    }
    return count;
}

/* The arrows type a choice's word, so the line alone says what Enter will do. */
static void move(struct dialog *dialog, bool is_forward) {
    dialog->chosen = step(dialog, dialog->chosen, is_forward);
    if (dialog->kind == DIALOG_CHOICE) {
        editor_set(dialog->line, first_word(span_of(dialog->items[dialog->chosen].words)));
    }
}

static void follow_line(struct dialog *dialog) {
    if (dialog->kind == DIALOG_CHOICE) {
        dialog->chosen = find_answer(dialog);
    } else if (dialog->chosen >= dialog->count || !is_listed(dialog, dialog->chosen)) {
        dialog->chosen = step(dialog, dialog->count, true);
    }
}

enum dialog_outcome dialog_press(struct dialog *dialog, const struct key *key) {
    bool is_choice = dialog->kind == DIALOG_CHOICE;
    bool is_down = key->kind == KEY_DOWN || key_is_ctrl(key, 'n');

    follow_line(dialog);
    if (dialog->count > 0 && (is_down || key->kind == KEY_UP || key_is_ctrl(key, 'p')) &&
        (!is_choice || dialog->chosen < dialog->count || editor_is_empty(dialog->line))) {
        move(dialog, is_down);
        return DIALOG_OPEN;
    }
    switch (editor_press(dialog->line, key)) {
    case EDITOR_SUBMITTED:
        return dialog->kind == DIALOG_FIELD || dialog->chosen < dialog->count ? DIALOG_ANSWERED
               : is_choice && !editor_is_empty(dialog->line)                  ? DIALOG_STRAY
                                                                              : DIALOG_OPEN;
    case EDITOR_UNUSED:
        return !is_choice && (key->kind == KEY_ESCAPE || key_is_ctrl(key, 'c')) ? DIALOG_DISMISSED
                                                                                : DIALOG_UNUSED;
    default:
        return DIALOG_OPEN;
    }
}

static void draw_item(const struct dialog *dialog, size_t index, struct rows *passing) {
    const struct dialog_item *item = &dialog->items[index];
    bool is_chosen = index == dialog->chosen;
    unsigned ink = is_chosen ? INK_ACCENT | INK_BOLD : INK_PLAIN;

    rows_add_fitted(passing, ink, span_of(is_chosen ? "▸ " : "  "));
    if (item->words) {
        rows_add_fitted(passing, INK_ACCENT | INK_BOLD, first_word(span_of(item->words)));
        rows_pad(passing, MIN(WORD_COLUMNS, passing->columns));
    }
    rows_add_fitted(passing, ink, span_of(item->label));
    if (item->detail && rows_room(passing) > 2) {
        rows_pad(passing, passing->width + 2);
        rows_add_fitted(passing, INK_DIM, span_of(item->detail));
    }
    rows_end(passing);
}

/* A page at a time, so that the list stands still while the mark moves. */
static void draw_items(const struct dialog *dialog, size_t page_rows, struct rows *passing) {
    size_t place = 0, listed = 0;

    for (size_t i = 0; i < dialog->chosen && dialog->chosen < dialog->count; i++) {
        place += is_listed(dialog, i);
    }
    for (size_t i = 0; i < dialog->count; i++) {
        if (is_listed(dialog, i) && listed++ / page_rows == place / page_rows) {
            draw_item(dialog, i, passing);
        }
    }
    if (listed > page_rows) {
        rows_printf(passing, INK_DIM, "  %zu of %zu", place + 1, listed);
        rows_end(passing);
    } else if (listed == 0) {
        rows_add_fitted(passing, INK_DIM, span_of("  Nothing matches"));
        rows_end(passing);
    }
}

struct caret dialog_draw(struct dialog *dialog, size_t rows_max, struct rows *passing) {
    static const char *const placeholders[] = {
        [DIALOG_CHOICE] = "Type an answer or use ↑↓, then Enter",
        [DIALOG_PICKER] = "Type to narrow the list",
        [DIALOG_FIELD] = "",
    };
    size_t last_row = passing->count + rows_max;

    follow_line(dialog);
    rows_add_wrapped(passing, dialog->kind == DIALOG_CHOICE ? INK_WARNING | INK_BOLD : INK_BOLD,
                     span_of(dialog->title), 0);
    if (dialog->kind == DIALOG_CHOICE) {
        draw_items(dialog, dialog->count, passing);
    } else if (dialog->kind == DIALOG_PICKER) {
        draw_items(dialog, MIN(LISTED_MAX, MAX(rows_max, 4) - 3), passing);
    }
    return editor_draw(dialog->line, "? ", placeholders[dialog->kind],
                       MAX(last_row, passing->count + 1) - passing->count, passing);
}
