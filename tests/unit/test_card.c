#include "base/json.h"
#include "front/tui/card.h"
#include "front/tui/hunks.h"
#include "rows_rig.h"
#include "session/aside.h"

#define COLUMNS 40

static struct card *card_for(const char *tool, const char *arguments) {
    SCOPED(json) json_t *object = json_loads(arguments, 0, NULL);

    assert_non_null(object);
    return card_new(&(struct tool_call){.name = (char *)tool, .arguments = object});
}

TEST(live_output_is_its_last_lines_however_it_was_split) {
    struct span output = span_of("1\n2\n3\r\n4\n\033[1m5\n10%\r20%\r\r\n30%\r漢\r");

    for (size_t piece = 1; piece <= output.len; piece *= 2) {
        SCOPED(card) struct card *card = card_for("bash", "{\"command\": \"make\\nls\"}");
        SCOPED(rows) struct rows rows = rows_new(COLUMNS, false);
        for (struct span rest = output; rest.len > 0;) {
            card_add_output(card, span_shift(&rest, piece));
        }
        card_draw_running(card, "*", &rows);
        expect_rows("live", &rows, "* Run make …\n  │ 3\n  │ 4\n  │ ^[[1m5\n  │ 20%\n  │ 漢\n");
    }
}

TEST(a_result_is_told_in_short) {
    static const struct {
        const char *tool, *arguments, *text, *want;
        bool is_error;
        int64_t took_ms;
    } cases[] = {
        {"read_file", "{\"path\": \"a\"}", "1\t[x]\n2\t\n[more lines follow]",
         "● Read a · 2 lines\n"},
        {"grep", "{\"pattern\": \"a\", \"path\": \"b\", \"glob\": \"*.c\"}", "[no matches]",
         "● Search a in b (*.c) · no matches\n"},
        {"glob", "{\"pattern\": \"*\"}", "a\nb\n[only the first 2 are shown]",
         "● Find * · 2+ files\n"},
        {"read_file", "{\"path\": \"a\"}", "Error: no file", "✗ Read a\n  └ no file\n", true},
        {"bash", "{\"command\": \"a\"}", "[no output]", "● Run a · no output · 1m 5s\n", false,
         65000},
        {"bash", "{\"command\": \"a\"}", "\n1\n2\n3\n4\n5\n\n7\n0%\r8\r\n\n",
         "● Run a\n  │ 1\n  │ 2\n  │ … 2 more lines\n  │ 5\n  │ \n  │ 7\n  │ 8\n"},
        {"bash", "{\"command\": \"a\"}", "b\n[exit status 2]\n[job 1 ended]",
         "✗ Run a\n  │ b\n  │ [job 1 ended]\n  └ exit status 2\n"},
        {"bash", "{\"command\": \"a\"}", "[exit status 2]\nb",
         "● Run a\n  │ [exit status 2]\n  │ b\n"},
        {"bash", "{\"command\": \"1\\n2\\n3\\n4\\n5\"}", "b",
         "● Run 1\n      2\n      3\n      4 …\n  │ b\n"},
        {"weather", "{\"city\": \"Oslo\"}", "rain", "● weather {\"city\":\"Oslo\"}\n  │ rain\n"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(card) struct card *card = card_for(cases[i].tool, cases[i].arguments);
        SCOPED(rows) struct rows rows = rows_new(COLUMNS, false);
        struct event result = {.text = span_of(cases[i].text), .is_error = cases[i].is_error};
        card_draw_finished(card, &result, cases[i].took_ms, &rows);
        expect_rows(cases[i].text, &rows, cases[i].want);
    }
}

TEST(the_users_own_command_is_not_folded) {
    SCOPED(json) json_t *arguments = json_pack("{ss}", "command", "seq 9");
    SCOPED(card)
    struct card *card = card_new(&(struct tool_call){ASIDE_CALL_PREFIX "1", "bash", arguments});
    SCOPED(rows) struct rows rows = rows_new(COLUMNS, false);

    card_draw_finished(card, &(struct event){.text = span_of("1\n2\n3\n4\n5\n6\n7\n8\n9\a\n")}, 0,
                       &rows);
    expect_rows("whole", &rows, "● Run seq 9\n1\n2\n3\n4\n5\n6\n7\n8\n9^G\n");
}

static struct rows draw_edit(struct event_edit edit, bool has_colours) {
    SCOPED(card) struct card *card = card_for("edit_file", "{\"path\": \"a\"}");
    struct rows rows = rows_new(COLUMNS, has_colours);

    card_draw_finished(card, &(struct event){.text = span_of("Edited"), .edit = &edit}, 0, &rows);
    return rows;
}

TEST(an_edit_is_a_numbered_diff) {
    SCOPED(rows)
    struct rows rows = draw_edit(
        (struct event_edit){"/a", span_of("1\n2\n3\n4\nold\n"), span_of("1\n2\n3\n4\nnew\n")},
        true);

    expect_rows("edit", &rows,
                "{32}●{} {1}Edit{} a{2} · +1 -1{}\n"
                "{2}    2{} {2}  2{}\n{2}    3{} {2}  3{}\n{2}    4{} {2}  4{}\n"
                "{2}    5{} {31}- old{}\n{2}    5{} {32}+ new{}\n");
}

TEST(a_long_edit_is_folded) {
    SCOPED(buf) struct buf text = BUF_INIT(2000);

    while (buf_add_text(&text, "a\n")) {
    }
    SCOPED(rows)
    struct rows rows =
        draw_edit((struct event_edit){"/a", span_of(""), buf_span(&text), true}, false);
    assert_true(span_starts(buf_span(&rows.bytes), "● Edit a · new, 1000 lines\n"));
    assert_true(span_ends(buf_span(&rows.bytes), "   16 + a\n    … 984 more lines\n"));
}

TEST(a_request_hides_nothing_and_cannot_pass_for_a_question) {
    static const char *const cases[][3] = {
        {"bash", "{\"command\": \"ls\\r\\u001b[K\\u200b\\n? Run\", \"timeout\": 5}",
         "? Run\n  │ ls^M^[[K<U+200B>\n  │ ? Run\n  timeout: 5\n"},
        {"bash", "{\"command\": \"echo 012345678901234567890123456789 ? Run\"}",
         "? Run\n  │ echo 012345678901234567890123456789 \n  ┆ ? Run\n"},
        {"x", "{\"a\\n? Run\": [1], \"b\": \"\", \"c\": \"1\\n2\"}",
         "? x\n  a^J? Run: [1]\n  b: (empty)\n  c:\n  │ 1\n  │ 2\n"},
        {"edit_file",
         "{\"old_string\": \"1\\n2\\n3\\n4\\nx\", \"new_string\": \"1\\n2\\n3\\n4\\ny\"}",
         "? Edit\n    1\n    2\n    3\n    4\n  - x\n  + y\n"},
        {"edit_file", "{\"old_string\": \"x\", \"new_string\": \"x\", \"content\": 1}",
         "? Edit\n  content: 1\n    x\n"},
        {"write_file", "{\"path\": \"a\", \"content\": \"b\\n\"}",
         "? Write\n  path: a\n    1 + b\n"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(json) json_t *arguments = json_loads(cases[i][1], 0, NULL);
        SCOPED(rows) struct rows rows = rows_new(COLUMNS, false);
        card_draw_request(&(struct tool_call){.name = (char *)cases[i][0], .arguments = arguments},
                          &rows);
        expect_rows(cases[i][1], &rows, cases[i][2]);
    }
}

TEST(a_patch_keeps_lines_that_look_like_headers) {
    SCOPED(rows) struct rows rows = rows_new(COLUMNS, false);

    hunks_draw_patch(span_of("diff --git a/x y b/x y\nindex 1..2\n--- a/x y\n+++ b/x y\n"
                             "@@ -7 +7 @@\n--- a\n+++ b\r\n@@ -20,0 +21 @@\n+c\n\\ No newline\n"
                             "diff --git a/z b/z\nold mode 100644\n"),
                     &rows);
    expect_rows("patch", &rows,
                "x y\n    7 - -- a\n    7 + ++ b^M\n    …\n   21 + c\n      \\ No newline\n"
                "\nz\n  old mode 100644\n");
}

static struct buf make_text(unsigned *seed) {
    static const char *const pieces[] = {"word",
                                         "a-very-long-word-with-no-end",
                                         "\n+",
                                         "\n-",
                                         "\n@@ -1,9 +99999,9 @@\n",
                                         "\nError: ",
                                         "\n[exit status 1]\n",
                                         HOSTILE_PIECES};
    struct buf text = ROWS_BUF_INIT;

    for (size_t left = random_below(seed, 60); left > 0; left--) {
        buf_add_text(&text, pieces[random_below(seed, COUNT(pieces))]);
    }
    return text;
}

TEST(no_row_is_too_wide_or_holds_an_escape) {
    static const char *const tools[] = {"bash", "grep", "edit_file", "write_file",
                                        "a_server__with_a_long_name\033[2J"};

    for (unsigned i = 0; i < 500; i++) {
        unsigned seed = i;
        SCOPED(buf) struct buf one = make_text(&seed);
        SCOPED(buf) struct buf other = make_text(&seed);
        SCOPED(json) json_t *text = json_text(buf_span(&one));
        SCOPED(json)
        json_t *arguments = json_pack("{sOsOsOso}", "command", text, "content", text, "old_string",
                                      text, "new_string", json_text(buf_span(&other)));
        struct tool_call call = {.name = (char *)tools[i % COUNT(tools)], .arguments = arguments};
        struct event_edit edit = {"/a", buf_span(&one), buf_span(&other)};
        struct event result = {
            .text = buf_span(&other), .edit = i % 2 ? &edit : NULL, .is_error = i % 3 == 0};
        SCOPED(card) struct card *card = card_new(&call);
        SCOPED(rows) struct rows rows = rows_new(10 + random_below(&seed, 70), true);

        card_add_output(card, result.text);
        card_draw_running(card, "*", &rows);
        card_draw_finished(card, &result, (int64_t)i * 200, &rows);
        card_draw_request(&call, &rows);
        hunks_draw_patch(result.text, &rows);
        expect_fitting(result.text, &rows);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_output_is_its_last_lines_however_it_was_split),
        cmocka_unit_test(a_result_is_told_in_short),
        cmocka_unit_test(the_users_own_command_is_not_folded),
        cmocka_unit_test(an_edit_is_a_numbered_diff),
        cmocka_unit_test(a_long_edit_is_folded),
        cmocka_unit_test(a_request_hides_nothing_and_cannot_pass_for_a_question),
        cmocka_unit_test(a_patch_keeps_lines_that_look_like_headers),
        cmocka_unit_test(no_row_is_too_wide_or_holds_an_escape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
