/*
 * The repair of a history, whatever was left in it.
 */
#include "unit.h"

#include "agent/history.h"
#include "core/mem.h"

/* "U:text", "S:text", "A:text", "C:ids" for calls with one letter to an id, and "T:id". */
static struct message parse(struct span word) {
    struct message message = {.text = xmemdup(word.ptr + 2, word.len - 2)};
    char kind = *word.ptr;

    message.role = kind == 'S'   ? ROLE_SYSTEM
                   : kind == 'U' ? ROLE_USER
                   : kind == 'T' ? ROLE_TOOL
                                 : ROLE_ASSISTANT;
    message.call_id = kind == 'T' ? xstrdup(message.text) : NULL;
    for (const char *id = message.text; kind == 'C' && *id; id++) {
        message.calls = xgrow(message.calls, message.call_count, sizeof *message.calls);
        message.calls[message.call_count++] =
            (struct tool_call){xmemdup(id, 1), xstrdup("a.b"), json_object()};
    }
    return message;
}

/* Each result must answer the next call, and no id may stand twice. */
static void describe(const struct transcript *transcript, struct buf *out) {
    SCOPED(json) json_t *ids = json_object();
    const struct tool_call *call = NULL;

    for (size_t i = 1; i < transcript->count; i++) {
        const struct message *message = &transcript->messages[i];
        buf_printf(out, "%s%c:%.12s", i > 1 ? " " : "", "SUAT"[message->role], message -> text);
        assert_true(message->serial > transcript->messages[i - 1].serial);
        if (message->role == ROLE_TOOL && call) {
            assert_string_equal(message->call_id, call->id);
            assert_string_equal(call->name, "a_b");
            assert_null(json_object_get(ids, call->id));
            json_object_set_new(ids, call++->id, json_true());
        } else {
            call = message->calls;
        }
    }
}

TEST(any_history_is_mended) {
    static const struct {
        const char *name, *given, *sent;
    } rows[] = {
        {"sound", "U:a C:pq T:p T:q A:b U:c", "U:a A:pq T:p T:q A:b U:c"},
        {"unanswered", "U:a U:b", "U:a\n\nb"},
        {"killed in a call", "U:a C:pq T:p U:b", "U:a A:pq T:p T:Error: hutch A:[stopped bef U:b"},
        {"killed, and no prompt", "U:a C:p", "U:a A:p T:Error: hutch"},
        {"stray results", "U:a T:z C:p T:p T:p T:q", "U:a A:p T:p"},
        {"ids used twice", "U:a C:pp T:p T:p C:p T:p", "U:a A:pp T:p T:p A:p T:p"},
        {"a second system", "S:s U:a S:t", "U:a"},
        {"no user", "A:a A:", "U:Go on. A:a U:Go on. A:[no answer] U:Go on."},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(history) struct history history;
        SCOPED(buf) struct buf sent = BUF_INIT(KIB);
        struct span words = span_of(rows[i].given), word;

        history_init(&history, "system");
        while (span_split(&words, ' ', &word)) {
            struct message message = parse(word);
            history_add(&history, &message);
        }
        describe(history_mend(&history), &sent);
        expect_text(rows[i].name, &sent, rows[i].sent);
    }
}

TEST(a_serial_changes_with_its_message_and_only_then) {
    SCOPED(history) struct history history;

    history_init(&history, "system");
    history_add(&history, &(struct message){ROLE_USER, xstrdup("a")});
    const struct transcript *sent = history_mend(&history);
    uint64_t first = sent->messages[0].serial, second = sent->messages[1].serial;

    history_add(&history, &(struct message){ROLE_USER, xstrdup("b")});
    history_mend(&history);
    assert_int_equal(sent->messages[0].serial, first);
    assert_int_not_equal(sent->messages[1].serial, second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_history_is_mended),
        cmocka_unit_test(a_serial_changes_with_its_message_and_only_then),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
