#include "unit.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/editor_private.h"
#include "front/tui/width.h"

#define PASTE(text) "\033[200~" text "\033[201~"
#define ELEVEN PASTE("1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n")
#define FAMILY "\U0001f468\u200d\U0001f469\u200d\U0001f467"
#define UP "\033[A"
#define DOWN "\033[B"
#define LEFT "\033[D"
#define ESC "\033[27u"
#define BS "\177"
#define UNDO "\037"
#define SEARCH "\022"

/* With a context, it gives up wherever it may. */
static bool complete(void *context, const char *word, bool is_waiting, struct strv *words,
                     struct strv *hints) {
    static const char *const all[] = {"/network", "/net", "/help", "@a b/", "@a b/c", "@main.c"};

    for (size_t i = 0; i < COUNT(all); i++) {
        if (span_starts(span_of(all[i]), word) && (strcmp(word, "@a b/") != 0 || i != 3)) {
            strv_add(words, all[i]);
            strv_add(hints, i == 2 ? "what there is" : "");
        }
    }
    return is_waiting || !context;
}

static struct editor *open_editor(void) {
    static char *prompts[] = {"Fix the test", "two\nlines", "fix it", "/help", NULL};
    static const struct strv history = {prompts, COUNT(prompts) - 1};

    return editor_new(&history, (struct completer){complete});
}

/* The rows, with a bar at the caret. */
static struct buf look(struct editor *editor, size_t columns, size_t rows_max) {
    SCOPED(rows) struct rows rows = rows_new(columns, false);
    editor_complete(editor);
    struct caret caret = editor_draw(editor, "> ", "ask", rows_max, &rows);
    struct span rest = buf_span(&rows.bytes), row;
    struct buf out = BUF_INIT(MIB);

    assert_in_range(rows.count, caret.row + 1, rows_max);
    assert_in_range(caret.column, 0, columns - 1);
    for (size_t i = 0; span_split(&rest, '\n', &row); i++) {
        assert_in_range(rows.widths[i], 0, columns);
        assert_true(utf8_valid(row) && !memchr(row.ptr, '\033', row.len));
        struct span head = i == caret.row ? width_head(row, caret.column) : row;
        buf_printf(&out, "%s%.*s%s%.*s", i > 0 ? "\n" : "", SPAN_ARG(head),
                   i == caret.row ? "|" : "", SPAN_ARG(span_after(row, head.len)));
    }
    return out;
}

/* Returns the last key's outcome. */
static enum editor_outcome type(struct editor *editor, const char *bytes) {
    SCOPED(keys) struct keys *keys = keys_new();
    enum editor_outcome outcome = EDITOR_UNUSED;

    for (struct span rest = span_of(bytes); rest.len > 0;) {
        keys_feed(keys, span_shift(&rest, 1));
        for (struct key key; keys_next(keys, false, &key);) {
            outcome = editor_press(editor, &key);
            editor_complete(editor);
        }
    }
    return outcome;
}

struct row {
    const char *name, *keys, *screen;
    enum editor_outcome outcome;
};

static void play(const struct row *rows, size_t count, size_t columns) {
    for (const struct row *row = rows; row < rows + count; row++) {
        SCOPED(editor) struct editor *editor = open_editor();
        SCOPED(buf) struct buf empty = look(editor, columns, 3);
        expect_text(row->name, &empty, "> |ask");
        expect_number(row->name, type(editor, row->keys), row->outcome);
        SCOPED(buf) struct buf screen = look(editor, columns, 3);
        expect_text(row->name, &screen, row->screen);
    }
}

TEST(keys_edit_as_in_readline) {
    static const struct row rows[] = {
        {"Ctrl-A, F, D", "abc\001\006\004", "> a|c"},
        {"Ctrl-B, H, E", "abc\002\b\005", "> ac|"},
        {"Alt-B and F", "one, two.x\033b\033b\033b\033f", "> one|, two.x"},
        {"Ctrl-W goes to a space", "see src/a.c \027", "> see |"},
        {"Alt-Backspace does not", "see src/a\033" BS, "> see src/|"},
        {"nor past a full stop of any script", "\u4e2d\u3002\u6587\033" BS, "> \u4e2d\u3002|"},
        {"kills in a row", "a b c d\033b\033d\027\027\001\031", "> b c d|a "},
        {"Ctrl-K and U keep to the line", "a\nbc\nd" UP "\013\025", "> a\n  |\n  d"},
        {"then join lines", "a\nb\025\025", "> a|"},
        {"Ctrl-T", "ab\u4e2d\024\001\006\024", "> \u4e2da|b"},
        {"undo by word", "one two" UNDO, "> one|"},
        {"undo a kill", "one\025\004" BS UNDO, "> one|"},
        {"whole clusters", "e\u0301" FAMILY "x" LEFT BS LEFT, "> |e\u0301x"},
        {"new lines", "a\033\rb\033[13;2uc", "> a\n  b\n  c|"},
        {"backslash, Enter", "a\\\r", "> a\n  |"},
        {"Enter", "ab" LEFT "\r", "> a|b", EDITOR_SUBMITTED},
        {"Ctrl-D with no text", "\004", "> |ask", EDITOR_UNUSED},
        {"Ctrl-C", "a\003", "> a|", EDITOR_UNUSED},
        {"controls", PASTE("\033[1m\t\xc2\x9b") LEFT, "> ^[[1m    |<U+009B>"},
        {"a long paste", "a" ELEVEN "b" LEFT LEFT, "> a|[pasted 11 lines]b"},
        {"is erased whole", "a" ELEVEN BS, "> a|"},
        {"or opened", ELEVEN "\t", "\u2191 10\n  11\n  |"},
    };
    play(rows, COUNT(rows), 40);
}

TEST(rows_wrap_and_scroll) {
    static const struct row rows[] = {
        {"between words", "one two three", "> one two \n  three|"},
        {"within a long one", "abcdefghij", "> abcdefgh\n  ij|"},
        {"a full row", "abcdefgh", "> abcdefgh\n  |"},
        {"wide at the edge", "abcdefg\u4e2d", "> abcdefg\n  \u4e2d|"},
        {"Up by row", "abcdefghij" UP, "> ab|cdefgh\n  ij"},
        {"keeps its column", "abcd\nx\nabc" UP UP, "> abc|d\n  x\n  abc"},
        {"scrolled down", "a\nb\nc\nd\ne", "\u2191 c\n  d\n  e|"},
        {"and up", "a\nb\nc\nd\ne\033<", "> |a\n  b\n\u2193 c"},
    };
    play(rows, COUNT(rows), 10);
}

TEST(history_is_browsed_and_searched) {
    static const struct row rows[] = {
        {"past a command", UP UP, "> fix it|"},
        {"through lines to the oldest", UP UP UP UP UP UP, "> Fix the test|"},
        {"back to the draft", "a" ELEVEN UP UP DOWN DOWN DOWN, "> a[pasted 11 lines]|"},
        {"an edit that was left", UP UP "!" UP UNDO, "> fix it!|"},
        {"a draft that undo brought back", "a" UP UNDO "b" UP DOWN, "> ab|"},
        {"search", SEARCH "fix", "> fix it\n  search: fix|"},
        {"further", SEARCH "fix" SEARCH, "> Fix the test\n  search: fix|"},
        {"and back", SEARCH "fix" SEARCH "\023", "> fix it\n  search: fix|"},
        {"a capital", SEARCH "F", "> Fix the test\n  search: F|"},
        {"no match", SEARCH "fixz", "> fix it\n  no match: fixz|"},
        {"sends nothing", SEARCH "fixz\r", "> |fix it"},
        {"a match is sent", SEARCH "the\r", "> Fix |the test", EDITOR_SUBMITTED},
        {"or edited", SEARCH "the\005!", "> Fix the test!|"},
        {"given up", "ab" LEFT SEARCH "the\a", "> a|b"},
        {"erased", "ab" SEARCH "t" BS, "> ab\n  search: |"},
    };
    play(rows, COUNT(rows), 40);
}

TEST(a_menu_completes_commands_and_paths) {
    static const struct row rows[] = {
        {"opens", "/h", "> /h|\n\u25b8 /help  what there is"},
        {"not within the text", "a /h x@m", "> a /h x@m|"},
        {"Tab", "/h\t", "> /help |"},
        {"arrows and Enter", "/n" DOWN "\r", "> /net |"},
        {"typed in full", "/net\r", "> /net|", EDITOR_SUBMITTED},
        {"nothing fits", "/x\r", "> /x|", EDITOR_SUBMITTED},
        {"Esc closes it", "/h" ESC, "> /h|"},
        {"and then is free", "/h" ESC ESC, "> /h|", EDITOR_UNUSED},
        {"Tab opens it again", "/n" ESC "\t", "> /n|\n\u25b8 /network\n  /net"},
        {"a folder with a space", "see @a\t", "> see @\"a b/|\"\n\u25b8 @a b/c"},
        {"and its file", "see @a\t\t", "> see @\"a b/c\" |"},
        {"before other words", " x\001@m\t", "> @main.c |x"},
    };
    play(rows, COUNT(rows), 40);
}

TEST(only_a_key_that_uses_the_menu_waits_for_it) {
    SCOPED(editor) struct editor *editor = editor_new(NULL, (struct completer){complete, &editor});

    assert_int_equal(type(editor, "@m" ESC), EDITOR_UNUSED);
    type(editor, "a");
    SCOPED(buf) struct buf unfinished = look(editor, 40, 5);
    assert_null(strstr(buf_text(&unfinished), "main"));
    type(editor, "\t");
    assert_true(span_is(editor_text(editor), "@main.c "));
}

static enum editor_outcome paste(struct editor *editor, struct span text) {
    return editor_press(editor, &(struct key){KEY_PASTE, .text = text});
}

TEST(the_text_is_kept_whole_up_to_the_limit) {
    SCOPED(editor) struct editor *editor = open_editor();
    SCOPED(buf) struct buf all = BUF_INIT(EDITOR_TEXT_MAX);

    /* These are too short to be folded one by one. */
    for (size_t i = 0; i < 100; i++) {
        size_t start = all.len;
        buf_printf(&all, "%1000zu\u4e2d", i);
        assert_int_equal(paste(editor, span_after(buf_span(&all), start)), EDITOR_HANDLED);
    }
    size_t start = all.len;
    buf_printf(&all, "%*s", (int)buf_room(&all), "end");
    for (size_t i = 0; i < 20; i++) {
        assert_int_equal(paste(editor, span_after(buf_span(&all), start)), EDITOR_HANDLED);
        assert_int_equal(type(editor, "x"), EDITOR_FULL);
        type(editor, i == 0 ? "\027" UNDO BS : BS);
    }
    assert_in_range(editor->typed.fold_cost, 0, 64 * MIB);
    type(editor, UNDO);
    assert_int_equal(paste(editor, span_of("x")), EDITOR_FULL);
    SCOPED(mem) char *text = editor_take(editor);
    assert_true(span_is(buf_span(&all), text) && editor_is_empty(editor));
}

TEST(random_keys_keep_the_caret_between_cells_and_rows_within_the_screen) {
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
    static const char *const parts[] = {
        "a",      "fix",        " ",          "/",      "@",      "\"",
        "\\",     "\u4e2d",     "\u0301",     "\u200d", "\ufe0f", "\u0600",
        "\u1112", "\U0001f1ef", "\U0001f3fd", FAMILY,   ELEVEN,   PASTE("\033\t\xc2\x9b"),
        UP,       DOWN,         LEFT,         LEFT,     ESC,      BS,
        UNDO,     SEARCH,       "\n",         "\r",     "\t",     "\a",
        "\001",   "\004",       "\005",       "\006",   "\013",   "\024",
        "\027",   "\031",       "\033b",      "\033f",  "\033d"};
    /* NOLINTEND(bugprone-suspicious-missing-comma) */
    unsigned seed = 1;

    for (size_t round = 0; round < 300; round++) {
        SCOPED(editor) struct editor *editor = open_editor();
        for (size_t i = 0; i < 100; i++) {
            type(editor, parts[(size_t)rand_r(&seed) % COUNT(parts)]);
            free(look(editor, 1 + (round + i / 50) % 24, 1 + round % 5).ptr);
            size_t at = 0;
            while (at < editor->typed.caret && at < editor->typed.text.len) {
                at += typed_cell(&editor->typed, at).len;
            }
            assert_int_equal(at, editor->typed.caret);
        }
        assert_true(utf8_valid(editor_text(editor)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_edit_as_in_readline),
        cmocka_unit_test(rows_wrap_and_scroll),
        cmocka_unit_test(history_is_browsed_and_searched),
        cmocka_unit_test(a_menu_completes_commands_and_paths),
        cmocka_unit_test(only_a_key_that_uses_the_menu_waits_for_it),
        cmocka_unit_test(the_text_is_kept_whole_up_to_the_limit),
        cmocka_unit_test(random_keys_keep_the_caret_between_cells_and_rows_within_the_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
