#include "unit.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/keys.h"
#include "front/tui/width.h"

#define PASTE(text) "\033[200~" text "\033[201~"

/* As "C-a Left Paste(text) ". */
static void describe(struct keys *keys, bool is_overdue, struct buf *out) {
    static const char *const names[] = {"",    "Paste", "TooLong", "Enter", "Tab",   "BS",   "Del",
                                        "Esc", "Up",    "Down",    "Left",  "Right", "Home", "End"};

    for (struct key key; keys_next(keys, is_overdue, &key);) {
        assert_true(utf8_valid(key.text));
        buf_printf(out, key.kind == KEY_PASTE ? "%s%s%s%s(%.*s) " : "%s%s%s%s%.*s ",
                   key.modifiers & KEY_CTRL ? "C-" : "", key.modifiers & KEY_ALT ? "M-" : "",
                   key.modifiers & KEY_SHIFT ? "S-" : "", names[key.kind], SPAN_ARG(key.text));
    }
}

static void feed(struct keys *keys, struct span bytes, size_t piece, struct buf *out) {
    while (bytes.len > 0) {
        keys_feed(keys, span_shift(&bytes, piece));
        describe(keys, false, out);
    }
}

static void pause_input(struct keys *keys, struct buf *out) {
    if (keys_are_undecided(keys)) {
        describe(keys, true, out);
    }
    assert_false(keys_are_undecided(keys));
}

static struct buf read_all(struct span bytes, size_t piece) {
    SCOPED(keys) struct keys *keys = keys_new();
    struct buf out = BUF_INIT(2 * KEYS_PASTE_MAX);

    feed(keys, bytes, piece, &out);
    pause_input(keys, &out);
    return out;
}

TEST(each_spelling_gives_its_key_however_it_is_split) {
    static const char *const rows[][3] = {
        {"text", "aZ\u4e2d\U0001f600", "a Z \u4e2d \U0001f600 "},
        {"controls", "\001\037\n\t\177\b\r", "C-a C-_ C-j Tab BS BS Enter "},
        {"broken UTF-8", "\xe4\xb8z\xff", "\ufffd \ufffd z \ufffd "},
        {"CSI and SS3", "\033[A\033OB\033[H\033OF\033OM", "Up Down Home End Enter "},
        {"numbered", "\033[1~\033[3~\033[4~\033[3;5~", "Home Del End C-Del "},
        {"xterm's modifiers", "\033[1;5D\033[1;3C\033[1;9C\033[Z", "C-Left M-Right M-Right S-Tab "},
        {"rxvt", "\033Od\033[c\033[3^\033[7$x\033\033[D", "C-Left S-Right C-Del S-Home x M-Left "},
        {"Alt", "\033b\033B\033\177\033\r\033\u00e9", "M-b M-S-b M-BS M-Enter M-\u00e9 "},
        {"CSI u", "\033[13;2u\033[99;5u\033[27u\033[97;69u", "S-Enter C-c Esc C-a "},
        {"CSI u, shifted and released", "\033[49:33;2u\033[97;1:3u\033[57441u", "! "},
        {"modifyOtherKeys", "\033[27;2;13~\033[27;5;104~\033[27;2;65~", "S-Enter BS A "},
        {"no code point", "\033[55296u\033[1114112u\033[99999999999999999999999u", ""},
        {"Esc", "\033", "Esc "},
        {"Esc twice", "\033\033", "Esc Esc "},
        {"Esc, Ctrl-C", "\033\003", "Esc C-c "},
        {"Alt with an opener", "\033[", "M-[ "},
        {"reports", "\033[?1;2c\033[12;40R\033[I\033[?2004;1$y\033[<0;1;1Mx", "x "},
        {"function keys", "\033OP\033[15~\033[[Ax", "x "},
        {"strings", "\033]11;rgb:0/0/0\aa\033P>|tmux\033\\b", "a b "},
        {"Ctrl-C in a sequence or a string", "\033[1;\003\033]x\003", "C-c C-c "},
        {"paste", PASTE("a\r\nb\rc\n\t\033[A\xff") "x", "Paste(a\nb\nc\n\t\033[A\ufffd) x "},
        {"Esc, paste", "\033" PASTE("\033[201"), "Esc Paste(\033[201) "},
        {"a paste whose end is lost", "\033[200~abc\003", "Paste(abc) "},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf whole = read_all(span_of(rows[i][1]), SIZE_MAX);
        SCOPED(buf) struct buf split = read_all(span_of(rows[i][1]), 1);
        expect_text(rows[i][0], &whole, rows[i][2]);
        expect_text(rows[i][0], &split, rows[i][2]);
    }
}

TEST(a_slow_link_breaks_neither_a_sequence_nor_a_paste) {
    static const char *const pieces[] = {"\033[1;", "5D\xe4", "\xb8\xad\033[200~a\033", "[201~"};
    SCOPED(keys) struct keys *keys = keys_new();
    SCOPED(buf) struct buf out = BUF_INIT(KIB);

    for (size_t i = 0; i < COUNT(pieces); i++) {
        keys_feed(keys, span_of(pieces[i]));
        describe(keys, true, &out);
    }
    expect_text("pieces", &out, "C-Left \u4e2d Paste(a) ");
}

TEST(lines_that_arrive_together_are_a_paste) {
    static const char *const rows[][3] = {
        {"one line", "ab\r", "a b Enter "},
        {"Enter twice", "a\r\r", "a Enter Enter "},
        {"two lines", "a\r\tb\r", "Paste(a\n\tb\n) "},
        {"in several reads", "one\rtwo\r\nthree\r", "Paste(one\ntwo\nthree\n) "},
        {"then a key", "a\rb\003", "Paste(a\nb) C-c "},
        {"on a terminal that brackets", PASTE("") "a\rb\r", "Paste() a Enter b Enter "},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf out = read_all(span_of(rows[i][1]), 8);
        expect_text(rows[i][0], &out, rows[i][2]);
    }
}

TEST(what_is_too_long_is_skipped_and_keys_go_on) {
    static const struct {
        const char *name, *start, *end;
        size_t len;
        const char *want_end;
    } rows[] = {
        {"a paste at the limit", "\033[200~", "\033[201~x", KEYS_PASTE_MAX, "111) x "},
        {"past it", "\033[200~", "\033[201~" PASTE("x"), KEYS_PASTE_MAX + 1, "TooLong Paste(x) "},
        {"a string", "y\033]", "\ax", MIB, "y x "},
        {"a sequence", "y\033[", "Ax", MIB, "y x "},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf in = BUF_INIT(2 * KEYS_PASTE_MAX);
        buf_add_text(&in, rows[i].start);
        memset(buf_reserve(&in, rows[i].len), '1', rows[i].len);
        buf_commit(&in, rows[i].len);
        buf_add_text(&in, rows[i].end);
        SCOPED(buf) struct buf out = read_all(buf_span(&in), 64 * KIB);
        expect_number(rows[i].name, span_ends(buf_span(&out), rows[i].want_end), true);
    }
}

TEST(random_input_gives_the_same_keys_however_it_is_split) {
    static const char *const parts[] = {"\033", "\033", "\033[", "[",    "O",         "]",
                                        "\\",   "1",    ";",     "5",    ":",         "u",
                                        "~",    "A",    "$",     "a",    "\a",        "\r",
                                        "\n",   "\003", "\xe4",  "\xb8", "\033[200~", "\033[201~"};
    unsigned seed = 1;

    for (size_t round = 0; round < 3000; round++) {
        SCOPED(buf) struct buf in = BUF_INIT(KIB);
        buf_add_text(&in, PASTE(""));
        for (size_t i = 0; i < 30; i++) {
            buf_add_text(&in, parts[(size_t)rand_r(&seed) % COUNT(parts)]);
        }
        SCOPED(buf) struct buf whole = read_all(buf_span(&in), SIZE_MAX);
        SCOPED(buf) struct buf split = read_all(buf_span(&in), 1 + round % 7);
        expect_text("split", &split, buf_text(&whole));
    }
}

TEST(a_cluster_has_its_width) {
    static const struct {
        const char *name, *cluster;
        size_t columns;
    } rows[] = {
        {"ASCII", "a", 1},
        {"Han", "\u4e2d", 2},
        {"half-width kana", "\uff76", 1},
        {"an accent", "e\u0301", 1},
        {"a mark alone", "\u0301", 0},
        {"Hangul in parts", "\u1112\u1161\u11ab", 2},
        {"a spacing mark", "\u0915\u093f", 2},
        {"a heart as text", "\u2764", 1},
        {"as an emoji", "\u2764\ufe0f", 2},
        {"a keycap", "1\ufe0f\u20e3", 2},
        {"a skin tone", "\U0001f44d\U0001f3fd", 2},
        {"a family", "\U0001f468\u200d\U0001f469\u200d\U0001f467", 2},
        {"a flag", "\U0001f1ef\U0001f1f5", 2},
        {"an emoji of Unicode 15", "\U0001fae8", 2},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(mem) char *text = xasprintf("%s\U0001f1eb\U0001f1f7", rows[i].cluster);
        struct span rest = span_of(text), cluster;
        expect_number(rows[i].name, (long long)width_next(&rest, &cluster),
                      (long long)rows[i].columns);
        expect_bytes(rows[i].name, cluster, span_of(rows[i].cluster));
        expect_bytes(rows[i].name, width_head(span_of(text), rows[i].columns + 1), cluster);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling_gives_its_key_however_it_is_split),
        cmocka_unit_test(a_slow_link_breaks_neither_a_sequence_nor_a_paste),
        cmocka_unit_test(lines_that_arrive_together_are_a_paste),
        cmocka_unit_test(what_is_too_long_is_skipped_and_keys_go_on),
        cmocka_unit_test(random_input_gives_the_same_keys_however_it_is_split),
        cmocka_unit_test(a_cluster_has_its_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
