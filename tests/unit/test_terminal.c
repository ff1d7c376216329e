#include "base/screen.h"
#include "core/utf8.h"
#include "tools/keys.h"
#include "unit.h"

static void collect(void *out, struct span text) {
    buf_add(out, text);
}

TEST(a_screen_shows_what_a_person_would_read_however_the_output_is_split) {
    static const struct {
        const char *name, *output, *want;
        bool is_prompt;
    } rows[] = {
        {"lines", "a \r\n\r\n\tb\r\r\n", "a \n\n\tb\n"},
        {"progress", " 10% [=  ]\r100% [===]\r\n", "100% [===]\n"},
        {"rubbed out with spaces", "working\r       \rok\r\n", "ok\n"},
        {"erased to the end", "working\r\033[Kok\n", "ok\n"},
        {"erased whole", "working\033[2K\033[1Gok\n", "ok\n"},
        {"backspace over a wide character", "a\xe2\x82\xac\bb\b\b\b\bc\n", "cb\n"},
        {"left and right", "abc\033[2Dx\033[3Cy\n", "axc  y\n"},
        {"colours and modes", "\033[?2004h\033[1;31mno\033(B\033[m\033=\a", "no"},
        {"titles and links", "\033]0;t\aa\033]8;;u\033\\b\033]8;;\033\\", "ab"},
        {"a title that never ends", "\033]0;title\nnext", "\nnext"},
        {"other rows", "a\033[2;1Hb\033[2J\033[Hc", "a\nb\nc"},
        {"not text", "\xff\xe2\x82x\xc2\x9b\x7f", UTF8_REPLACEMENT UTF8_REPLACEMENT "x"},
        {"a prompt", "hi\r\nPassword: ", "hi\nPassword: ", true},
        {"a bar about to be redrawn", "[==  ]\r", "[==  ]"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        for (size_t step = 1; step <= strlen(rows[i].output); step++) {
            SCOPED(buf) struct buf out = BUF_INIT(KIB);
            struct screen screen = {collect, &out};
            for (struct span rest = span_of(rows[i].output); rest.len > 0;) {
                screen_write(&screen, span_shift(&rest, step));
            }
            screen_flush(&screen);
            expect_text(rows[i].name, &out, rows[i].want);
            expect_number(rows[i].name, screen_shows_prompt(&screen), rows[i].is_prompt);
        }
    }
}

TEST(an_unfinished_line_is_repeated_only_if_it_has_changed) {
    static const char *const outputs[] = {"Password: ", "", "\r\n>>> ", "1\r\n"};
    SCOPED(buf) struct buf out = BUF_INIT(KIB);
    struct screen screen = {collect, &out};

    for (size_t i = 0; i < COUNT(outputs); i++) {
        screen_write(&screen, span_of(outputs[i]));
        screen_flush(&screen);
        buf_add_char(&out, '|');
    }
    expect_text("reads", &out, "Password: ||>>> |>>> 1\n|");
}

TEST(a_line_wider_than_the_screen_is_whole_and_a_jump_is_short) {
    SCOPED(buf) struct buf line = BUF_INIT(MIB);
    SCOPED(buf) struct buf out = BUF_INIT(MIB);
    struct screen screen = {collect, &out};

    buf_printf(&line, "%0*d\n", 3 * SCREEN_CELLS, 7);
    screen_write(&screen, buf_span(&line));
    expect_text("wide", &out, buf_text(&line));
    buf_clear(&out);
    screen_write(&screen, span_of("\033[99999999999999999999999Cx\n"));
    assert_in_range(out.len, 2, 256);
}

TEST(keys_are_understood_as_models_spell_them) {
    static const char *const rows[][2] = {
        {"ls", "ls\r"},
        {"", "\r"},
        {"a\r\nb\n", "a\rb\r"},
        {"print(1)\\n", "print(1)\r"},
        {"a\\\\n", "a\\\\n\r"},
        {"'a\\nb'", "'a\\nb'\r"},
        {"^C", "\003"},
        {"ctrl-d\n", "\004"},
        {"<Ctrl+Z>", "\032"},
        {"C-c", "\003"},
        {"\\x03", "\003"},
        {"\\u0004", "\004"},
        {"text\004", "text\004"},
        {"<Up>", "\033[A"},
        {"Enter", "\r"},
        {"up", "up\r"},
        {"EOF", "EOF\r"},
        {"^Cat", "^Cat\r"},
        {"<b>", "<b>\r"},
        {"c-d", "c-d\r"},
        {"\xc3\xa9", "\xc3\xa9\r"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf keys = BUF_INIT(KIB);
        keys_add(&keys, span_of(rows[i][0]));
        expect_text(rows[i][0], &keys, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_screen_shows_what_a_person_would_read_however_the_output_is_split),
        cmocka_unit_test(an_unfinished_line_is_repeated_only_if_it_has_changed),
        cmocka_unit_test(a_line_wider_than_the_screen_is_whole_and_a_jump_is_short),
        cmocka_unit_test(keys_are_understood_as_models_spell_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
