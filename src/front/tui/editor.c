#include <ctype.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/editor_private.h"

#define PASTE_UNFOLDED_MAX 2000
#define PASTE_UNFOLDED_LINES 10
#define ROOM_UNTIL_DRAWN 78

struct editor *editor_new(const struct strv *history, struct completer completer) {
    static const struct strv none;
    struct editor *editor = xcalloc(1, sizeof *editor);

    typed_init(&editor->typed);
    editor->history = history ? history : &none;
    editor->menu.completer = completer;
    editor->room = ROOM_UNTIL_DRAWN;
    return editor;
}

static void settle(struct editor *editor) {
    editor_menu_close(editor);
    editor_search_close(editor);
    editor->typed.place = TYPED_AT_DRAFT;
    editor->stroke = STROKE_OTHER;
}

void editor_drop(struct editor **editor) {
    if (*editor) {
        settle(*editor);
        typed_drop(&(*editor)->typed);
        free((*editor)->whole);
    }
    free(mem_take(editor));
}

bool editor_is_empty(const struct editor *editor) {
    return editor->typed.text.len == 0;
}

struct span editor_text(struct editor *editor) {
    free(editor->whole);
    editor->whole = typed_whole(&editor->typed);
    return span_of(editor->whole);
}

void editor_set(struct editor *editor, struct span text) {
    struct typed *typed = &editor->typed;

    settle(editor);
    typed_remember(typed);
    typed_import(typed, 0, typed->text.len, utf8_head(text, EDITOR_TEXT_MAX), EDITOR_UNFOLDED_MAX,
                 SIZE_MAX);
}

char *editor_take(struct editor *editor) {
    settle(editor);
    char *whole = typed_whole(&editor->typed);
    typed_clear(&editor->typed);
    return whole;
}

/* Places that a key can move, erase or kill to. */

static size_t cell_before(const struct typed *typed) {
    return typed->caret > 0 ? typed_cell_start(typed, typed->caret - 1) : 0;
}

static size_t cell_after(const struct typed *typed) {
    return typed->caret + typed_cell(typed, typed->caret).len;
}

static size_t line_start(const struct typed *typed) {
    const char *text = buf_text(&typed->text), *newline = memrchr(text, '\n', typed->caret);

    return newline ? (size_t)(newline + 1 - text) : 0;
}

static size_t line_end(const struct typed *typed) {
    return typed->caret + strcspn(buf_text(&typed->text) + typed->caret, "\n");
}

static size_t line_start_or_newline(const struct typed *typed) {
    return MIN(line_start(typed), cell_before(typed));
}

static size_t line_end_or_newline(const struct typed *typed) {
    return MAX(line_end(typed), cell_after(typed));
}

static size_t text_start(const struct typed *typed) {
    (void)typed;
    return 0;
}

static size_t text_end(const struct typed *typed) {
    return typed->text.len;
}

static bool is_unspaced(struct span cell) {
    return !isspace((unsigned char)*cell.ptr) && !span_is(cell, "\u3000");
}

/* Outside ASCII, everything but the common blocks of punctuation. */
static bool is_wordlike(struct span cell) {
    uint32_t c = 0;

    if (utf8_decode(cell, &c) == 1) {
        return isalnum((int)c);
    }
    return !(c >= 0xa0 && c <= 0xbf) && !(c >= 0x2000 && c <= 0x206f) &&
           !(c >= 0x3000 && c <= 0x3003) && !(c >= 0x3008 && c <= 0x301f) &&
           !(c >= 0xff01 && c <= 0xff0f) && !(c >= 0xff1a && c <= 0xff20);
}

static size_t run_before(const struct typed *typed, bool (*belongs)(struct span cell)) {
    size_t start = 0;
    bool was_inside = false;

    for (size_t at = 0; at < typed->caret;) {
        struct span cell = typed_cell(typed, at);
        bool is_inside = belongs(cell);

        start = is_inside && !was_inside ? at : start;
        was_inside = is_inside;
        at += cell.len;
    }
    return start;
}

static size_t word_before(const struct typed *typed) {
    return run_before(typed, is_wordlike);
}

static size_t field_before(const struct typed *typed) {
    return run_before(typed, is_unspaced);
}

static size_t word_after(const struct typed *typed) {
    size_t at = typed->caret;
    bool was_inside = false;

    for (struct span cell; (cell = typed_cell(typed, at)).len > 0; at += cell.len) {
        if (was_inside && !is_wordlike(cell)) {
            break;
        }
        was_inside = is_wordlike(cell);
    }
    return at;
}

/* What keys do. */

/* A run of typing or of erasing is undone as one. */
static void change(struct editor *editor, enum stroke stroke, size_t from, size_t to,
                   struct span text) {
    if (stroke != editor->last || (stroke != STROKE_TYPE && stroke != STROKE_ERASE)) {
        typed_remember(&editor->typed);
    }
    editor->stroke = stroke;
    editor->is_full = !typed_replace(&editor->typed, from, to, text);
}

static void insert(struct editor *editor, enum stroke stroke, struct span text) {
    change(editor, stroke, editor->typed.caret, editor->typed.caret, text);
}

static void move_to(struct editor *editor, size_t place) {
    editor->typed.caret = place;
}

static void erase_to(struct editor *editor, size_t place) {
    size_t caret = editor->typed.caret;

    change(editor, STROKE_ERASE, MIN(caret, place), MAX(caret, place), span_of(""));
}

/* Kills in a row are yanked back as one. */
static void kill_to(struct editor *editor, size_t place) {
    struct typed *typed = &editor->typed;
    size_t from = MIN(typed->caret, place), to = MAX(typed->caret, place);
    const char *earlier = editor->last == STROKE_KILL ? buf_text(&typed->killed) : "";
    bool is_back = place < typed->caret;
    struct buf killed = BUF_INIT(TYPED_MAX);

    if (from == to) {
        editor->stroke = editor->last;
        return;
    }
    buf_printf(&killed, "%s%.*s%s", is_back ? "" : earlier, (int)(to - from),
               typed->text.ptr + from, is_back ? earlier : "");
    buf_drop(&typed->killed);
    typed->killed = killed;
    change(editor, STROKE_KILL, from, to, span_of(""));
}

static void yank(struct editor *editor) {
    insert(editor, STROKE_OTHER, buf_span(&editor->typed.killed));
}

static void break_line(struct editor *editor) {
    insert(editor, STROKE_OTHER, span_of("\n"));
}

/* At the end of a line, the two before the caret. */
static void transpose(struct editor *editor) {
    struct typed *typed = &editor->typed;
    size_t middle = typed->caret == line_end(typed) ? cell_before(typed) : typed->caret;

    if (middle > line_start(typed)) {
        size_t from = typed_cell_start(typed, middle - 1);
        SCOPED(mem)
        char *swapped = xasprintf("%.*s%.*s", SPAN_ARG(typed_cell(typed, middle)),
                                  SPAN_ARG(typed_cell(typed, from)));
        change(editor, STROKE_OTHER, from, from + strlen(swapped), span_of(swapped));
    }
}

static void undo(struct editor *editor) {
    typed_undo(&editor->typed);
}

static void go_up(struct editor *editor) {
    if (!editor_climb(editor, true)) {
        editor_browse(editor, true);
    }
}

static void go_down(struct editor *editor) {
    if (!editor_climb(editor, false)) {
        editor_browse(editor, false);
    }
}

static void open_fold(struct editor *editor) {
    struct typed *typed = &editor->typed;
    size_t from = cell_before(typed);
    const struct fold *fold =
        from < typed->caret ? typed_fold(typed, typed_cell(typed, from)) : NULL;

    if (fold && fold->len <= buf_room(&typed->text)) {
        change(editor, STROKE_OTHER, from, typed->caret, (struct span){fold->text, fold->len});
    }
}

#define CTRL_AND(character) KEY_TEXT, KEY_CTRL, (character)
#define ALT_AND(character) KEY_TEXT, KEY_ALT, (character)

/* Each either reaches for a place, or acts. */
static const struct binding {
    enum key_kind kind;
    unsigned modifiers;
    char character;
    void (*reach)(struct editor *editor, size_t place);
    size_t (*place)(const struct typed *typed);
    void (*act)(struct editor *editor);
} bindings[] = {
    {KEY_LEFT, 0, 0, move_to, cell_before},
    {CTRL_AND('b'), move_to, cell_before},
    {KEY_RIGHT, 0, 0, move_to, cell_after},
    {CTRL_AND('f'), move_to, cell_after},
    {KEY_LEFT, KEY_CTRL, 0, move_to, word_before},
    {KEY_LEFT, KEY_ALT, 0, move_to, word_before},
    {ALT_AND('b'), move_to, word_before},
    {KEY_RIGHT, KEY_CTRL, 0, move_to, word_after},
    {KEY_RIGHT, KEY_ALT, 0, move_to, word_after},
    {ALT_AND('f'), move_to, word_after},
    {KEY_HOME, 0, 0, move_to, line_start},
    {CTRL_AND('a'), move_to, line_start},
    {KEY_END, 0, 0, move_to, line_end},
    {CTRL_AND('e'), move_to, line_end},
    {KEY_HOME, KEY_CTRL, 0, move_to, text_start},
    {ALT_AND('<'), move_to, text_start},
    {KEY_END, KEY_CTRL, 0, move_to, text_end},
    {ALT_AND('>'), move_to, text_end},

    {KEY_BACKSPACE, 0, 0, erase_to, cell_before},
    {KEY_DELETE, 0, 0, erase_to, cell_after},
    {CTRL_AND('d'), erase_to, cell_after},
    {KEY_BACKSPACE, KEY_ALT, 0, kill_to, word_before},
    {KEY_BACKSPACE, KEY_CTRL, 0, kill_to, word_before},
    {CTRL_AND('w'), kill_to, field_before},
    {KEY_DELETE, KEY_ALT, 0, kill_to, word_after},
    {KEY_DELETE, KEY_CTRL, 0, kill_to, word_after},
    {ALT_AND('d'), kill_to, word_after},
    {CTRL_AND('u'), kill_to, line_start_or_newline},
    {CTRL_AND('k'), kill_to, line_end_or_newline},

    {CTRL_AND('y'), .act = yank},
    {CTRL_AND('t'), .act = transpose},
    {CTRL_AND('_'), .act = undo},
    {CTRL_AND('-'), .act = undo},
    {CTRL_AND('/'), .act = undo},
    {CTRL_AND('j'), .act = break_line},
    {KEY_TEXT, KEY_CTRL | KEY_ALT, 'j', .act = break_line},
    {KEY_TAB, .act = open_fold},
    {KEY_UP, .act = go_up},
    {CTRL_AND('p'), .act = go_up},
    {KEY_DOWN, .act = go_down},
    {CTRL_AND('n'), .act = go_down},
    {CTRL_AND('r'), .act = editor_search_open},
};

/* Shift makes no difference to any of them. */
static enum editor_outcome press_bound(struct editor *editor, const struct key *key) {
    for (const struct binding *each = bindings; each < bindings + COUNT(bindings); each++) {
        if (each->kind != key->kind || each->modifiers != (key->modifiers & ~(unsigned)KEY_SHIFT) ||
            (key->kind == KEY_TEXT && !span_equal(key->text, (struct span){&each->character, 1}))) {
            continue;
        }
        if (each->act) {
            each->act(editor);
        } else {
            each->reach(editor, each->place(&editor->typed));
        }
        return EDITOR_HANDLED;
    }
    return EDITOR_UNUSED;
}

static enum editor_outcome press_enter(struct editor *editor, unsigned modifiers) {
    struct typed *typed = &editor->typed;
    size_t before = cell_before(typed);

    if (modifiers) {
        break_line(editor);
    } else if (before < typed->caret && span_is(typed_cell(typed, before), "\\")) {
        change(editor, STROKE_OTHER, before, typed->caret, span_of("\n"));
    } else {
        return EDITOR_SUBMITTED;
    }
    return EDITOR_HANDLED;
}

static enum editor_outcome press_in_text(struct editor *editor, const struct key *key) {
    struct typed *typed = &editor->typed;

    if (key->kind == KEY_ENTER) {
        return press_enter(editor, key->modifiers);
    }
    if (key->kind == KEY_PASTE) {
        typed_remember(typed);
        editor->is_full = !typed_import(typed, typed->caret, typed->caret, key->text,
                                        PASTE_UNFOLDED_MAX, PASTE_UNFOLDED_LINES);
    } else if (key->kind == KEY_TEXT && !key->modifiers) {
        if (span_is(key->text, " ")) {
            editor->last = STROKE_OTHER; /* undo goes word by word */
        }
        insert(editor, STROKE_TYPE, key->text);
    } else {
        return key_is_ctrl(key, 'd') && editor_is_empty(editor) ? EDITOR_UNUSED
                                                                : press_bound(editor, key);
    }
    return EDITOR_HANDLED;
}

enum editor_outcome editor_press(struct editor *editor, const struct key *key) {
    enum editor_outcome outcome = EDITOR_HANDLED;

    editor->last = editor->stroke;
    editor->stroke = STROKE_OTHER;
    editor->is_full = key->kind == KEY_PASTE_TOO_LONG;
    if (!editor->is_full && !editor_search_press(editor, key) && !editor_menu_press(editor, key)) {
        outcome = press_in_text(editor, key);

        /* A menu over a recalled command would keep Up from going further. */
        if (editor->stroke == STROKE_TYPE || editor->stroke == STROKE_ERASE) {
            editor->menu.is_wanted = true;
        } else {
            editor_menu_close(editor);
        }
    }
    return editor->is_full ? EDITOR_FULL : outcome;
}
