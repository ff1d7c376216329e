#include "front/batch/board.h"
#include "model/brake.h"
#include "unit.h"

#define LONG_MS 100000

static int try_enter(struct brake *brake, struct brake_pass *pass, int64_t patience_ms) {
    return brake_enter(brake, pass, &(struct cancel){-1, clock_deadline_ms(patience_ms)},
                       &(struct err){0});
}

static void enter(struct brake *brake, struct brake_pass *pass) {
    assert_int_equal(try_enter(brake, pass, LONG_MS), 0);
}

TEST(a_refusal_holds_back_others_for_the_longest_wait_that_was_named) {
    struct brake brake = BRAKE_INIT;
    struct brake_pass passes[3] = {0};

    enter(&brake, &passes[0]);
    enter(&brake, &passes[1]);
    assert_true(brake_press(&brake, &passes[0], LONG_MS));
    assert_true(brake_press(&brake, &passes[1], 1));
    assert_int_equal(try_enter(&brake, &passes[2], 5), CANCEL_EXPIRED);
    assert_in_range(brake_pause_ms(&brake), LONG_MS / 2, LONG_MS);
    assert_null(brake.first);
}

TEST(refusals_that_come_together_halve_the_places_once_and_replies_bring_them_back) {
    struct brake brake = BRAKE_INIT;
    struct brake_pass passes[8] = {0};

    for (size_t i = 0; i < 8; i++) {
        enter(&brake, &passes[i]);
    }
    for (size_t i = 0; i < 8; i++) {
        assert_true(brake_press(&brake, &passes[i], 1));
    }
    for (size_t i = 0; i < 4; i++) {
        enter(&brake, &passes[i]);
    }
    for (size_t i = 0; i < BRAKE_REPLIES_PER_PLACE; i++) {
        assert_int_equal(try_enter(&brake, &passes[4], 2), CANCEL_EXPIRED);
        brake_leave(&brake, true);
        enter(&brake, &passes[0]);
    }
    enter(&brake, &passes[4]);
    assert_int_equal(try_enter(&brake, &passes[5], 2), CANCEL_EXPIRED);
}

TEST(pauses_double_where_the_server_names_none) {
    struct brake brake = BRAKE_INIT;
    struct brake_pass pass = {0};

    for (int64_t want_ms = 250; want_ms <= 32000; want_ms *= 2) {
        enter(&brake, &pass);
        int64_t before_ms = clock_now_ms();
        assert_true(brake_press(&brake, &pass, 0));
        assert_in_range(brake.open_at_ms - want_ms, before_ms, clock_now_ms());
        brake.open_at_ms = 0;
    }
}

TEST(only_refusals_with_no_reply_between_them_end_the_waiting) {
    struct brake brake = BRAKE_INIT;
    struct brake_pass pass = {0}, later = {0};

    for (int i = 1; i < 2 * BRAKE_STRIKES_MAX - 1; i++) {
        enter(&brake, &pass);
        assert_true(brake_press(&brake, &pass, 1));
        if (i == BRAKE_STRIKES_MAX - 1) {
            enter(&brake, &pass);
            brake_leave(&brake, true);
        }
    }
    enter(&brake, &pass);
    assert_false(brake_press(&brake, &pass, 1));
    enter(&brake, &later);
}

TEST(the_totals_and_the_time_left) {
    static const struct {
        struct score score;
        const char *want;
    } rows[] = {
        {{10, .running = 2, .jobs = 2}, "0 done, 2 running, 0 failed, 8 waiting, 0 tokens"},
        {{10, 5, .earlier = 5, .jobs = 2}, "5 done, 0 running, 0 failed, 5 waiting, 0 tokens"},
        {{10, 3, 1, 2, .tokens = 12345, .busy_ms = 240000, .starts_ms = 140000, .jobs = 2},
         "3 done, 2 running, 1 failed, 4 waiting, 12k tokens, 2m30s left"},
        {{2, 1, 0, 1, .tokens = 999999, .busy_ms = 7300000, .jobs = 2},
         "1 done, 1 running, 0 failed, 1.0M tokens, 2h00m left"},
        {{2, 1, 0, 1, .busy_ms = 10, .jobs = 2}, "1 done, 1 running, 0 failed, 0 tokens, 1s left"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf got = BUF_INIT(KIB);
        score_describe(&rows[i].score, 100000, &got);
        expect_text(rows[i].want, &got, rows[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_holds_back_others_for_the_longest_wait_that_was_named),
        cmocka_unit_test(
            refusals_that_come_together_halve_the_places_once_and_replies_bring_them_back),
        cmocka_unit_test(pauses_double_where_the_server_names_none),
        cmocka_unit_test(only_refusals_with_no_reply_between_them_end_the_waiting),
        cmocka_unit_test(the_totals_and_the_time_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
