#include "unit.h"

#include "gate/audience.h"

static void note(void *heard, const struct gate_record *record) {
    buf_printf(heard, "%s%s ", record->outcome == GATE_ASKING ? "?" : "", record->host);
}

static struct fate blocked(size_t number) {
    struct fate fate = {.outcome = GATE_BLOCKED, .target.port = 443};

    snprintf(fate.target.host, sizeof fate.target.host, "h%zu", number);
    return fate;
}

static void tell(struct audience *audience, size_t number) {
    struct fate fate = blocked(number);

    audience_tell(audience, &fate);
}

TEST(each_watcher_hears_once_and_the_next_hears_what_nobody_did) {
    SCOPED(audience) struct audience audience = {0};
    SCOPED(buf) struct buf heard = BUF_INIT(KIB);
    struct watcher watcher = {.tell = note, .context = &heard};

    tell(&audience, 1);
    tell(&audience, 1);
    audience_join(&audience, &watcher);
    tell(&audience, 1);
    tell(&audience, 2);
    tell(&audience, 2);
    audience_leave(&audience, &watcher);
    expect_text("first command", &heard, "h1 h2 ");
    audience_join(&audience, &watcher);
    tell(&audience, 2);
    audience_leave(&audience, &watcher);
    expect_text("second command", &heard, "h1 h2 h2 ");
}

TEST(a_question_is_put_once_and_its_answer_ends_with_the_command) {
    SCOPED(audience) struct audience audience = {0};
    SCOPED(buf) struct buf heard = BUF_INIT(KIB);
    struct watcher mute = {.tell = note, .context = &heard}, person = mute;
    struct fate fate = blocked(1), other = blocked(2);

    person.can_answer = true;
    audience_join(&audience, &mute);
    assert_int_equal(audience_ask(&audience, &fate), CONSENT_REFUSED);
    audience_join(&audience, &person);
    assert_int_equal(audience_ask(&audience, &fate), CONSENT_AWAITED);
    assert_int_equal(audience_ask(&audience, &fate), CONSENT_AWAITED);
    assert_false(audience_answer(&audience, &other.target, CONSENT_GIVEN));
    assert_true(audience_answer(&audience, &fate.target, CONSENT_GIVEN));
    assert_false(audience_answer(&audience, &fate.target, CONSENT_REFUSED));
    assert_int_equal(audience_ask(&audience, &fate), CONSENT_GIVEN);
    expect_text("questions", &heard, "?h1 ");
    assert_true(audience_leave(&audience, &person));
    assert_int_equal(audience_ask(&audience, &fate), CONSENT_REFUSED);
    audience_leave(&audience, &mute);
}

TEST(a_flood_of_names_fills_nothing_past_its_limit) {
    SCOPED(audience) struct audience audience = {0};
    SCOPED(journal) struct journal journal = {0};
    SCOPED(buf) struct buf heard = BUF_INIT(MIB);
    struct watcher person = {.tell = note, .context = &heard, .can_answer = true};
    size_t awaited = 0;

    audience_join(&audience, &person);
    for (size_t i = 0; i < JOURNAL_MAX + 50; i++) {
        struct fate fate = blocked(i);
        awaited += audience_ask(&audience, &fate) == CONSENT_AWAITED;
        audience_tell(&audience, &fate);
        journal_add(&journal, &fate);
    }
    assert_int_equal(awaited, AUDIENCE_TARGETS_MAX);
    assert_int_equal(person.told.count, AUDIENCE_TARGETS_MAX);
    audience_leave(&audience, &person);

    struct fate first = blocked(0);
    journal_add(&journal, &first);
    assert_int_equal(journal.count, JOURNAL_MAX + 1);
    assert_int_equal(journal_record(&journal, 0).count, 2);
    assert_string_equal(journal_record(&journal, JOURNAL_MAX).host, "");
    assert_int_equal(journal_record(&journal, JOURNAL_MAX).count, 50);
}

TEST(a_reason_holds_nothing_that_could_end_a_header_or_steer_a_terminal) {
    struct fate fate;

    fate_set_reason(&fate, "it said %s", "no\r\nSet-Cookie: \x1b[2J\xc2\x9b");
    assert_string_equal(fate.reason, "it said no??Set-Cookie: ?[2J??");
}

TEST(a_question_outlives_the_watcher_that_was_asked_only_if_another_was) {
    SCOPED(audience) struct audience audience = {0};
    SCOPED(buf) struct buf first_heard = BUF_INIT(KIB), heard = BUF_INIT(KIB);
    struct watcher first = {.tell = note, .context = &first_heard, .can_answer = true};
    struct watcher second = {.tell = note, .context = &heard, .can_answer = true};
    struct fate answered = blocked(1), awaited = blocked(2);

    audience_join(&audience, &first);
    audience_ask(&audience, &answered);
    audience_ask(&audience, &awaited);
    audience_answer(&audience, &answered.target, CONSENT_GIVEN);
    audience_join(&audience, &second);
    audience_leave(&audience, &first);
    expect_text("questions", &heard, "?h2 ");
    audience_leave(&audience, &second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_watcher_hears_once_and_the_next_hears_what_nobody_did),
        cmocka_unit_test(a_question_is_put_once_and_its_answer_ends_with_the_command),
        cmocka_unit_test(a_flood_of_names_fills_nothing_past_its_limit),
        cmocka_unit_test(a_reason_holds_nothing_that_could_end_a_header_or_steer_a_terminal),
        cmocka_unit_test(a_question_outlives_the_watcher_that_was_asked_only_if_another_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
