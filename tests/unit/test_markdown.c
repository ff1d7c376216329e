#include "front/tui/markdown.h"
#include "rows_rig.h"

#ifndef SEEDS
#define SEEDS 600
#endif

/* In pieces of up to `piece_max` bytes, with previews between them, which must change nothing. */
static struct rows render(struct span text, size_t columns, bool has_colours, size_t piece_max) {
    SCOPED(markdown) struct markdown *markdown = markdown_new(INK_PLAIN);
    struct rows rows = rows_new(columns, has_colours);
    unsigned seed = (unsigned)text.len;

    while (text.len > 0) {
        markdown_feed(markdown, span_shift(&text, 1 + random_below(&seed, piece_max)), &rows);
        if (random_below(&seed, 64) == 0) {
            SCOPED(rows) struct rows passing = rows_new(columns, has_colours);
            markdown_preview(markdown, &passing);
        }
    }
    markdown_finish(markdown, &rows);
    return rows;
}

static void expect_cases(const char *const cases[][2], size_t count, size_t columns, bool colours) {
    for (size_t i = 0; i < count; i++) {
        SCOPED(rows) struct rows whole = render(span_of(cases[i][0]), columns, colours, SIZE_MAX);
        SCOPED(rows) struct rows split = render(span_of(cases[i][0]), columns, colours, 1);
        expect_rows(cases[i][0], &whole, cases[i][1]);
        expect_rows(cases[i][0], &split, cases[i][1]);
    }
}

TEST(marks_become_inks) {
    static const char *const cases[][2] = {
        {"*a* _b_ **c** ***d*** ~~e~~", "{3}a{} {3}b{} {1}c{} {1;3}d{} {9}e{}\n"},
        {"**a *b*** __c d__", "{1}a {1;3}b{} {1}c d{}\n"},
        {"*a **b** c*", "{3}a {1;3}b{3} c{}\n"},
        {"**`a**b`** `` ` ``", "{1;36}a**b{} {36}`{}\n"},
        {"这是**重点**。", "这是{1}重点{}。\n"},
        {"[*a*](http://a.test/(b))", "{3;4}a{} {2}(http://a.test/(b)){}\n"},
        {"[a.test](a.test)", "{4}a.test{}\n"},
        {"\\*a\\* \\\\ \\d", "*a* \\ \\d\n"},
        {"# A\ntext\n### C#", "{1;4;35}A{}\ntext\n\n{1}C#{}\n"},
        {"```c\nif (a) /* b\nc */ \"d\\\"//\"; // e\n```",
         "{2}╭─ c{}\n{35}if{} (a) {2}/* b{}\n{2}c */{} {32}\"d\\\"//\"{}; {2}// e{}\n{2}╰─{}\n"},
        {"```diff\n-a\n+b - c", "{2}╭─ diff{}\n{31}-a{}\n{32}+b - c{}\n{2}╰─{}\n"},
    };

    expect_cases(cases, COUNT(cases), 80, true);
}

TEST(what_is_no_markup_stays) {
    static const char *const lines[] = {
        "snake_case_name and _private_name\n",
        "2 * 3 * 4, 2*3*4 and x**2 + y**2\n",
        "__init__ and __main__\n",
        "*.c,*.h and src/*/a/*\n",
        "f(*args, **kwargs)\n",
        "~/a and ~/b, ~5 or ~6\n",
        "a[i](x), [1] and [a]()\n",
        "**open and `open\n",
        "#include <a.h>\n",
        "-1 or a | b\n",
        ">= 3\n",
        "1.5 times\n",
    };

    for (size_t i = 0; i < COUNT(lines); i++) {
        expect_cases((const char *const[][2]){{lines[i], lines[i]}}, 1, 80, true);
    }
}

TEST(blocks_are_clear_without_colours) {
    static const char *const cases[][2] = {
        {"\n\na\r\n\r\n\r\nb\r\n\n", "a\n\nb\n"},
        {"## A ~~b~~ `c`", "## A ~~b~~ `c`\n"},
        {"- one two three four five\n  * b\n\n  c\n- d",
         "• one two three four\n  five\n  ◦ b\n\n  c\n• d\n"},
        {"9. a\n  - b\n10) one two three four", "9. a\n   ◦ b\n10) one two three\n    four\n"},
        {"- [ ] a\n- [x] b", "[ ] a\n[✓] b\n"},
        {"> one two three four five\n>\n> > b\nc", "│ one two three four\n│ five\n│ \n│ │ b\nc\n"},
        {"* * *", "────────────────────\n"},
        {"```\n*a* is left whole, however long\n\n```",
         "╭─\n*a* is left whole, however long\n\n╰─\n"},
        {"````md\n```\n~~~~\n````\na", "╭─ md\n```\n~~~~\n╰─\na\n"},
        {"1. a\n   ~~~\n   b\n     c\nd\n   ~~~\n   e", "1. a\n╭─\nb\n  c\nd\n╰─\n   e\n"},
        {"> ```\n> a\nb", "│ \n╭─\na\n╰─\nb\n"},
        {"a\n\n    - *b*", "a\n\n    - *b*\n"},
        {"a\033[2J\rb", "a^[[2J^Mb\n"},
    };

    expect_cases(cases, COUNT(cases), 20, false);
}

TEST(tables_fit_the_terminal) {
    static const char *const cases[][2] = {
        {"|a|b|c|\n|-|-:|:-:|\n|漢字|123|xyz|\nd",
         "a    │   b │  c\n─────┼─────┼────\n漢字 │ 123 │ xyz\nd\n"},
        {"a | b\n--|--\n`|` | \\| | c", "a   │ b\n────┼──────\n`|` │ | | c\n"},
        {"|a|b|\n|-|-|", "a │ b\n──┼──\n"},
        {"|a|b|\n|-|-|\n|c|one two three four five|",
         "a │ b\n──┼─────────────────\nc │ one two three\n  │ four five\n"},
        {"|a|b|c|\n|-|-|-|\n|first one|second one|third|\n|1|2|3|",
         "a: first one\nb: second one\nc: third\n\na: 1\nb: 2\nc: 3\n"},
        {"|a|b|\n|c|d|", "|a|b|\n|c|d|\n"},
    };

    expect_cases(cases, COUNT(cases), 20, false);
}

TEST(a_preview_shows_what_is_held_back) {
    SCOPED(markdown) struct markdown *markdown = markdown_new(INK_DIM);
    SCOPED(rows) struct rows finished = rows_new(20, true);
    SCOPED(rows) struct rows passing = rows_new(20, true);

    markdown_feed(markdown, span_of("one\n*two* \xe6\xbc"), &finished);
    markdown_preview(markdown, &passing);
    expect_rows("finished", &finished, "{2}one{}\n");
    expect_rows("passing", &passing, "{2;3}two{2} {}\n");
}

TEST(what_is_held_back_is_bounded) {
    static const struct {
        const char *start, *repeated;
        size_t held_max;
    } cases[] = {
        {"", "word ", 400},           {"", "漢", 400},     {"", "*a ", 2 * KIB},
        {"", "[", 2 * KIB},           {"`", "a", 2 * KIB}, {"", "> ", 400},
        {"a", "\xcc\x81", 2 * KIB},   {"", "|a", 9 * KIB}, {"```\n", "a", 65 * KIB},
        {"a|b\n-|-\n", "c|d\n", KIB},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(markdown) struct markdown *markdown = markdown_new(INK_PLAIN);
        SCOPED(rows) struct rows finished = rows_new(40, false);
        SCOPED(rows) struct rows passing = rows_new(40, false);
        SCOPED(buf) struct buf text = BUF_INIT(3 * cases[i].held_max);

        buf_add_text(&text, cases[i].start);
        while (buf_add_text(&text, cases[i].repeated)) {
        }
        markdown_feed(markdown, buf_span(&text), &finished);
        markdown_preview(markdown, &passing);
        assert_true(finished.count > 1);
        assert_in_range(passing.bytes.len, 0, cases[i].held_max);
    }
}

/* The words are the numbers from 0 up, each after a "w". Returns how many there are. */
static size_t make_text(unsigned *seed, struct buf *text) {
    static const char *const pieces[] = {
        "\n```\n", "\n~~~ c\n", "\n\n    ",    "*",  "**",     "_",    "~~",      "`",
        "[",       "](",        ")",           "\\", "|",      " | ",  "\n\n",    "\n- ",
        "\n  - ",  "\n1. ",     "\n> ",        "> ", "- [x] ", "\n# ", "\n---\n", "\na|b\n-|-\n|",
        "\"",      "/*",        HOSTILE_PIECES};
    bool is_one_line = random_below(seed, 8) == 0;
    size_t words = 0;

    for (size_t left = random_below(seed, is_one_line ? 900 : 150); left > 0; left--) {
        const char *piece = pieces[random_below(seed, COUNT(pieces))];
        if (random_below(seed, 3) == 0) {
            buf_printf(text, "w%zu", words++);
        } else if (!is_one_line || !strchr(piece, '\n')) {
            buf_add_text(text, piece);
        }
    }
    return words;
}

TEST(any_split_gives_the_same_rows_and_loses_no_word) {
    for (unsigned i = 0; i < SEEDS; i++) {
        SCOPED(buf) struct buf text = ROWS_BUF_INIT;
        SCOPED(buf) struct buf shown = ROWS_BUF_INIT;
        unsigned seed = i;
        size_t words = make_text(&seed, &text), columns = 1 + random_below(&seed, 100);
        SCOPED(rows) struct rows whole = render(buf_span(&text), columns, i % 2, SIZE_MAX);
        SCOPED(rows) struct rows split = render(buf_span(&text), columns, i % 2, i % 3 ? 9 : 1);
        SCOPED(rows) struct rows wide = render(buf_span(&text), 100 * KIB, i % 2, SIZE_MAX);
        size_t letters = 0;

        expect_bytes(buf_text(&text), buf_span(&split.bytes), buf_span(&whole.bytes));
        for (const char *c = buf_text(&whole.bytes); *c; c++) {
            letters += *c == 'w';
        }
        assert_true(letters >= words); /* a table that is shown as a list repeats its header */
        read_rows(&wide, false, &shown);
        const char *at = buf_text(&shown);
        for (size_t word = 0; word < words; word++) {
            char wanted[24];
            snprintf(wanted, sizeof wanted, "w%zu", word);
            if (!(at = strstr(at, wanted))) {
                fail_msg("%s is missing from %s", wanted, buf_text(&text));
            }
        }
    }
}

TEST(no_row_of_prose_is_too_wide) {
    for (unsigned i = 0; i < SEEDS; i++) {
        SCOPED(buf) struct buf text = ROWS_BUF_INIT;
        unsigned seed = i;

        make_text(&seed, &text);
        for (char *c = text.ptr; c && *c; c++) {
            bool begins_code = *c == '\t' || !strncmp(c, "    ", 4) || !strncmp(c, "```", 3) ||
                               !strncmp(c, "~~~", 3);
            *c = (char)(begins_code ? 'x' : *c);
        }
        SCOPED(rows)
        struct rows rows = render(buf_span(&text), 6 + random_below(&seed, 70), i % 2, SIZE_MAX);
        expect_fitting(buf_span(&text), &rows);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(marks_become_inks),
        cmocka_unit_test(what_is_no_markup_stays),
        cmocka_unit_test(blocks_are_clear_without_colours),
        cmocka_unit_test(tables_fit_the_terminal),
        cmocka_unit_test(a_preview_shows_what_is_held_back),
        cmocka_unit_test(what_is_held_back_is_bounded),
        cmocka_unit_test(any_split_gives_the_same_rows_and_loses_no_word),
        cmocka_unit_test(no_row_of_prose_is_too_wide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
