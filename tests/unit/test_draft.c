#include "unit.h"

#include "model/draft.h"

static struct message say(enum role role, char *text, uint64_t serial) {
    return (struct message){role, text, .call_id = role == ROLE_TOOL ? "a" : NULL,
                            .serial = serial};
}

static void write_draft(struct draft *draft, const struct provider *provider,
                        const struct message *messages, size_t count) {
    assert_true(draft_write(draft, provider, &(struct dialect){"m", "s", NULL, -1},
                            &(struct model_request){messages, count}, 100));
}

TEST(kept_turns_give_the_same_request_as_new_ones) {
    const struct message all[] = {
        say(ROLE_SYSTEM, "s", 1), say(ROLE_USER, "u", 2),       say(ROLE_ASSISTANT, "a", 3),
        say(ROLE_TOOL, "t", 4),   say(ROLE_TOOL, "t2", 5),      say(ROLE_ASSISTANT, "a2", 0),
        say(ROLE_USER, "u2", 6),  say(ROLE_ASSISTANT, "a3", 7), say(ROLE_USER, "u3", 8)};
    static const size_t slices[][2] = {{0, 2}, {0, 4}, {0, 5}, {0, 7}, {0, 9},
                                       {0, 5}, {0, 4}, {6, 3}, {1, 8}, {0, 9}};

    for (const struct provider *const *provider = providers; *provider; provider++) {
        SCOPED(draft) struct draft kept = DRAFT_INIT;
        for (size_t i = 0; i < COUNT(slices); i++) {
            SCOPED(draft) struct draft fresh = DRAFT_INIT;
            write_draft(&kept, *provider, all + slices[i][0], slices[i][1]);
            write_draft(&fresh, *provider, all + slices[i][0], slices[i][1]);
            expect_text((*provider)->name, &kept.body, buf_text(&fresh.body));
            assert_int_equal(kept.turn_count, fresh.turn_count);
        }
    }
}

TEST(a_turn_is_written_again_only_if_it_has_another_serial_or_none) {
    SCOPED(draft) struct draft draft = DRAFT_INIT;
    const struct message before[] = {say(ROLE_USER, "kept", 1), say(ROLE_ASSISTANT, "old", 0),
                                     say(ROLE_USER, "old", 2)};
    const struct message after[] = {say(ROLE_USER, "unread", 1), say(ROLE_ASSISTANT, "new", 0),
                                    say(ROLE_USER, "new", 3)};

    write_draft(&draft, &provider_openai, before, COUNT(before));
    write_draft(&draft, &provider_openai, after, COUNT(after));
    assert_non_null(strstr(buf_text(&draft.body), "kept"));
    assert_null(strstr(buf_text(&draft.body), "old"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kept_turns_give_the_same_request_as_new_ones),
        cmocka_unit_test(a_turn_is_written_again_only_if_it_has_another_serial_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
