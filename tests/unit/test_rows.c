#include "rows_rig.h"

TEST(whatever_goes_in_is_text) {
    static const struct {
        struct span text;
        const char *want;
    } cases[] = {
        {BYTES("\033[2J\033]0;x\a"), "^[[2J^[]0;x^G\n"},
        {BYTES("a\0b\r\n\x7f"), "a^@b^M^J^?\n"},
        {BYTES("\xc2\x9b\xe2\x80\xae\xe2\x80\xac"), "<U+009B><U+202E><U+202C>\n"},
        {BYTES("\x9b\xe4\xb8"), "���\n"},
        {BYTES("漢\tx\ty"), "漢  x   y\n"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(rows) struct rows rows = rows_new(80, true);
        rows_add(&rows, INK_PLAIN, cases[i].text);
        rows_end(&rows);
        expect_rows(cases[i].want, &rows, cases[i].want);
    }
}

TEST(inks_end_with_their_row_and_need_colours) {
    for (int has_colours = 0; has_colours < 2; has_colours++) {
        SCOPED(rows) struct rows rows = rows_new(80, has_colours);
        rows_add(&rows, INK_BAD | INK_BOLD, span_of("a"));
        rows_printf(&rows, INK_BAD | INK_BOLD, "%d", 1);
        rows_add(&rows, INK_REVERSE | INK_STRIKE, span_of("b"));
        rows_end(&rows);
        expect_rows("inks", &rows, has_colours ? "{1;31}a1{9;7}b{}\n" : "a1b\n");
    }
}

TEST(what_does_not_fit_gives_way_to_an_ellipsis) {
    static const char *const cases[][2] = {{"abcde", "abcde\n"},
                                           {"abcdef", "abcd…\n"},
                                           {"a漢字x", "a漢…\n"},
                                           {"abc\033\033", "abc^…\n"}};

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(rows) struct rows rows = rows_new(5, false);
        rows_add_fitted(&rows, INK_PLAIN, span_of(cases[i][0]));
        rows_end(&rows);
        expect_rows(cases[i][0], &rows, cases[i][1]);
    }
}

TEST(lines_break_between_words) {
    static const char *const cases[][2] = {
        {"", "\n"},
        {"one two three four", "one two\n  three\n  four\n"},
        {"0123456789 a", "0123456789\n  a\n"},
        {"0123456789abc", "0123456789\n  abc\n"},
        {"a\r\n\nb\n", "a\n\n  b\n"},
        {"一二三四五六", "一二三四五\n  六\n"},
        {"一二三四五。六", "一二三四\n  五。六\n"},
        {"一二三四「五」", "一二三四\n  「五」\n"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(rows) struct rows rows = rows_new(10, false);
        rows_add_wrapped(&rows, INK_PLAIN, span_of(cases[i][0]), 2);
        expect_rows(cases[i][0], &rows, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_goes_in_is_text),
        cmocka_unit_test(inks_end_with_their_row_and_need_colours),
        cmocka_unit_test(what_does_not_fit_gives_way_to_an_ellipsis),
        cmocka_unit_test(lines_break_between_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
