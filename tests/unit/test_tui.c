#include "front/tui/canvas.h"
#include "front/tui/dialog.h"
#include "front/tui/story.h"
#include "rows_rig.h"

#define ERASE_ROW "\033[K"

static struct rows rows_of(const char *lines, size_t columns) {
    struct rows rows = rows_new(columns, false);

    for (struct span rest = span_of(lines), line; span_split(&rest, '\n', &line);) {
        rows_add(&rows, INK_PLAIN, line);
        rows_end(&rows);
    }
    return rows;
}

static struct buf paint(struct canvas *canvas, const char *lines, size_t columns,
                        struct frame_plan plan) {
    SCOPED(rows) struct rows none = rows_of("", columns);
    SCOPED(rows) struct rows passing = rows_of(lines, columns);
    struct buf out = ROWS_BUF_INIT;

    plan.finished = &none;
    plan.passing = &passing;
    canvas_paint(canvas, &plan, &out);
    return out;
}

TEST(only_what_has_changed_is_drawn) {
    const struct frame_plan plan = {.height = 24};
    SCOPED(canvas) struct canvas canvas = {0};
    SCOPED(buf) struct buf first = paint(&canvas, "same\nold", 80, plan);
    SCOPED(buf) struct buf second = paint(&canvas, "same\nnew", 80, plan);
    SCOPED(buf) struct buf third = paint(&canvas, "same\nnew", 80, plan);

    assert_non_null(strstr(buf_text(&first), "same"));
    assert_null(strstr(buf_text(&second), "same"));
    assert_non_null(strstr(buf_text(&second), "new"));
    assert_int_equal(third.len, 0);
}

TEST(the_region_fits_the_terminal_and_holds_the_caret) {
    for (size_t row = 0; row < 5; row++) {
        SCOPED(canvas) struct canvas canvas = {0};
        SCOPED(buf)
        struct buf out =
            paint(&canvas, "0\n1\n2\n3\n4", 80, (struct frame_plan){.caret = {row}, .height = 2});

        assert_int_equal(!!strstr(buf_text(&out), ERASE_ROW "4"), row > 2);
        assert_int_equal(canvas.shown.count, 2);
        assert_int_equal(*canvas.shown.items[canvas.caret.row], '0' + row);
    }
}

TEST(the_way_up_follows_the_terminals_reflow) {
    static const struct {
        const char *name, *lines;
        struct caret caret;
        size_t columns;
        bool reflows;
        const char *want;
    } cases[] = {
        {"wider", "0123456789\nx", {1, 0}, 99, true, "\r\033[1A"},
        {"an exact fit", "0123456789\nx", {1, 0}, 5, true, "\r\033[2A"},
        {"one over", "0123456789a\nx", {1, 0}, 5, true, "\r\033[3A"},
        {"wide characters break early", "漢漢漢漢漢\nx", {1, 0}, 5, true, "\r\033[3A"},
        {"the caret's own row", "x\n0123456789", {1, 5}, 5, true, "\r\033[2A"},
        {"the caret at the end", "x\n0123456789", {1, 10}, 5, true, "\r\033[2A"},
        {"rows beneath it", "x\nx\n0123456789", {1, 0}, 5, true, "\r\033[1A"},
        {"lines are cut instead", "0123456789\nx", {1, 0}, 5, false, "\r\033[1A"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct frame_plan plan = {.caret = cases[i].caret, .height = 24, cases[i].reflows};
        SCOPED(canvas) struct canvas canvas = {0};
        struct buf before = paint(&canvas, cases[i].lines, 20, plan);
        buf_drop(&before);
        plan.caret = (struct caret){0};
        SCOPED(buf) struct buf after = paint(&canvas, "x", cases[i].columns, plan);

        bool deletes_lines = strstr(buf_text(&after), "\033[24M") != NULL;
        if (!strstr(buf_text(&after), cases[i].want) ||
            deletes_lines != (cases[i].reflows && cases[i].columns < 20)) {
            fail_msg("%s", cases[i].name);
        }
    }
}

static enum dialog_outcome type(struct dialog *dialog, const char *bytes) {
    SCOPED(keys) struct keys *keys = keys_new();
    enum dialog_outcome outcome = DIALOG_OPEN;

    keys_feed(keys, span_of(bytes));
    for (struct key key; keys_next(keys, true, &key);) {
        outcome = dialog_press(dialog, &key);
    }
    return outcome;
}

TEST(a_dialog_takes_enter_after_an_exact_answer) {
    static const struct dialog_item items[] = {
        {"Alpha", NULL, "a always"}, {"Beta", "second", "y yes"}, {"Gamma", NULL, "n no", true}};
    static const struct {
        const char *keys;
        enum dialog_kind kind;
        enum dialog_outcome want;
        size_t chosen;
    } cases[] = {
        {"y", DIALOG_CHOICE, DIALOG_OPEN},
        {"\r", DIALOG_CHOICE, DIALOG_OPEN},
        {"\033[200~y\r\033[201~", DIALOG_CHOICE, DIALOG_OPEN},
        {"yes please\r", DIALOG_CHOICE, DIALOG_STRAY},
        {"and\r", DIALOG_CHOICE, DIALOG_STRAY},
        {"words\033[B\r", DIALOG_CHOICE, DIALOG_STRAY},
        {"\033", DIALOG_CHOICE, DIALOG_UNUSED},
        {" YES\r", DIALOG_CHOICE, DIALOG_ANSWERED, 1},
        {"no, thanks\r", DIALOG_CHOICE, DIALOG_ANSWERED, 2},
        {"\033[B\033[B\r", DIALOG_CHOICE, DIALOG_ANSWERED, 1},
        {"\033[A\r", DIALOG_CHOICE, DIALOG_ANSWERED, 2},
        {"\r", DIALOG_PICKER, DIALOG_ANSWERED, 0},
        {"SEC\r", DIALOG_PICKER, DIALOG_ANSWERED, 1},
        {"mm\033[B\r", DIALOG_PICKER, DIALOG_ANSWERED, 2},
        {"none\033[B\r", DIALOG_PICKER, DIALOG_OPEN},
        {"\033", DIALOG_PICKER, DIALOG_DISMISSED},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(dialog) struct dialog dialog = {cases[i].kind, "", items, COUNT(items)};
        dialog_open(&dialog, span_of(""));
        enum dialog_outcome got = type(&dialog, cases[i].keys);
        if (got != cases[i].want || (got == DIALOG_ANSWERED && dialog.chosen != cases[i].chosen)) {
            fail_msg("case %zu: outcome %d, with %zu chosen", i, got, dialog.chosen);
        }
    }
}

TEST(a_download_is_named_once_and_its_bar_passes) {
    SCOPED(story) struct story story = {rows_new(80, false)};
    SCOPED(rows) struct rows passing = rows_new(80, false);
    struct notice notice = {NOTICE_PROGRESS, "pulling an image"};
    const struct event event = {EVENT_NOTICE, .notice = &notice};

    story_tell(&story, &event);
    story_draw(&story, &passing);
    notice.done = 25;
    notice.total = 100;
    story_tell(&story, &event);
    story_draw(&story, &passing);
    notice.kind = NOTICE_PROGRESS_END;
    story_tell(&story, &event);
    story_draw(&story, &passing);
    expect_rows("finished", &story.finished, "\npulling an image\n");
    expect_rows("passing", &passing, "  ━━━━━━────────────────── 25% of 100 B\n");
}

TEST(the_opening_line_breaks_between_its_parts) {
    static const struct {
        size_t columns;
        const char *want;
    } cases[] = {
        {57, "\nhutch m · native (host) · /srv/app (rw) · no network\n"},
        {47, "\nhutch m · native (host) · app (rw) · no network\n"},
        {30, "\nhutch m · native (host)\n  app (rw) · no network\n"},
    };
    const struct event_start start = {"id", "m", "native", "host", "/srv/app", "rw", "no network"};

    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(story) struct story story = {rows_new(cases[i].columns, false)};
        story_tell(&story, &(struct event){EVENT_START, .start = &start});
        expect_rows("the opening line", &story.finished, cases[i].want);
    }
}

TEST(finished_code_keeps_its_tabs_and_its_preview_looks_the_same) {
    SCOPED(story) struct story story = {rows_new(20, false)};
    SCOPED(rows) struct rows passing = rows_new(20, false);

    story.finished.keeps_tabs = true;
    rows_drop(&story.finished); /* as after each frame */
    story_tell(&story, &(struct event){EVENT_TEXT, span_of("```make\n\tcc\t-o\tx\n\tld")});
    story_draw(&story, &passing);
    assert_non_null(strstr(buf_text(&story.finished.bytes), "\n\tcc\t-o      x\n"));
    expect_rows("passing", &passing, "        ld\n╰─\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_has_changed_is_drawn),
        cmocka_unit_test(the_region_fits_the_terminal_and_holds_the_caret),
        cmocka_unit_test(the_way_up_follows_the_terminals_reflow),
        cmocka_unit_test(a_dialog_takes_enter_after_an_exact_answer),
        cmocka_unit_test(a_download_is_named_once_and_its_bar_passes),
        cmocka_unit_test(the_opening_line_breaks_between_its_parts),
        cmocka_unit_test(finished_code_keeps_its_tabs_and_its_preview_looks_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
