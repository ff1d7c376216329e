/*
 * The agent loop, with no server and no sandbox.
 */
#include "unit.h"

#include "agent/agent.h"
#include "core/mem.h"

/* Each reply is an answer, or the names of tools to call, each after a "+". */
struct scripted {
    struct model model;
    const char *const *replies;
};

static int complete(struct model *model, const struct model_request *request,
                    struct model_reply *reply, struct err *e) {
    struct scripted *scripted = (struct scripted *)model;
    struct message *message = &reply->message;
    struct span name;

    if (!*scripted->replies) {
        return err_set(e, -EIO, "the script has ended");
    }
    struct span script = span_of(*scripted->replies++);
    bool has_calls = span_skip(&script, "+");
    *message = (struct message){ROLE_ASSISTANT, .text = xstrdup(has_calls ? "" : script.ptr)};
    while (has_calls && span_split(&script, '+', &name)) {
        message->calls = xgrow(message->calls, message->call_count, sizeof *message->calls);
        message->calls[message->call_count++] = (struct tool_call){
            xstrdup("id"), xmemdup(name.ptr, name.len), json_pack("{s:s}", "times", "2"), NULL};
    }
    reply->usage = (struct usage){1, request->message_count, 1};
    return 0;
}

static int run_echo(const struct tool_context *context, const json_t *arguments, struct buf *out,
                    struct err *e) {
    (void)context;
    (void)e;
    buf_printf(out, "echo x%d", (int)json_get_count(arguments, "times"));
    return 0;
}

#define FAILING(name, code)                                                                       \
    static int name(const struct tool_context *context, const json_t *arguments, struct buf *out, \
                    struct err *e) {                                                              \
        (void)context;                                                                            \
        (void)arguments;                                                                          \
        (void)out;                                                                                \
        return err_set(e, (code), "no");                                                          \
    }
FAILING(run_fail, -ENOENT)
FAILING(run_cancel, CANCEL_INTERRUPTED)
FAILING(run_lose, SANDBOX_LOST)

static const struct tool *const tools[] = {
    &(struct tool){"echo", "", {{"times", PARAMETER_COUNT, true, NULL}}, run_echo},
    &(struct tool){"picky", "", {{"path", PARAMETER_TEXT, true, NULL}}, run_echo},
    &(struct tool){"fail", "", .run = run_fail},
    &(struct tool){"cancel", "", .run = run_cancel},
    &(struct tool){"lose", "", .run = run_lose},
    NULL,
};

static void ignore(void *context, const struct event *event) {
    (void)context;
    (void)event;
}

static enum status reject_bad(void *context, const char *answer, struct buf *feedback,
                              const struct cancel *cancel, struct err *e) {
    (void)context;
    (void)cancel;
    (void)e;
    buf_add_text(feedback, "again");
    return answer && strcmp(answer, "bad") == 0 ? STATUS_CHECK_FAILED : STATUS_DONE;
}

static void transcribe(const struct history *history, struct buf *out) {
    for (size_t i = 1; i < history->count; i++) {
        const struct message *message = &history->messages[i];
        buf_printf(out, "%s%c:%.22s", i > 1 ? " " : "", "SUAT"[message->role], message -> text);
    }
}

TEST(a_run_ends_as_it_should_and_leaves_a_sound_history) {
    static const struct {
        const char *name, *replies[7];
        uint64_t max_turns;
        enum status status;
        const char *history;
    } rows[] = {
        {"an answer", {"hi"}, 1, STATUS_DONE, "U:go A:hi"},
        {"an empty answer", {" "}, 0, STATUS_DONE, "U:go A: "},
        {"calls, in order",
         {"+echo+fail", "hi"},
         0,
         STATUS_DONE,
         "U:go A: T:echo x2 T:Error: no A:hi"},
        {"bad calls",
         {"+what+picky", "hi"},
         0,
         STATUS_DONE,
         "U:go A: T:Error: there is no too T:Error: path is missing A:hi"},
        {"out of turns", {"+echo", "hi"}, 1, STATUS_MAX_TURNS, "U:go A: T:echo x2"},
        {"the model fails", {"+echo"}, 0, STATUS_MODEL_ERROR, "U:go A: T:echo x2"},
        {"cancelled",
         {"+cancel+echo"},
         0,
         STATUS_INTERRUPTED,
         "U:go A: T:Error: no T:Error: not run, becaus"},
        {"the sandbox is lost", {"+lose", "hi"}, 0, STATUS_SANDBOX_ERROR, "U:go A: T:Error: no"},
        {"rejected, then mended", {"bad", "hi"}, 0, STATUS_DONE, "U:go A:bad U:again A:hi"},
        {"rejected to the end", {"bad", "hi"}, 1, STATUS_CHECK_FAILED, "U:go A:bad U:again"},
        {"stuck",
         {"bad", "bad", "bad", "hi"},
         0,
         STATUS_CHECK_FAILED,
         "U:go A:bad U:again A:bad U:again A:bad U:again"},
        {"still trying",
         {"bad", "bad", "+echo", "bad", "hi"},
         0,
         STATUS_DONE,
         "U:go A:bad U:again A:bad U:again A: T:echo x2 A:bad U:again A:hi"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct scripted scripted = {{.complete = complete}, rows[i].replies};
        struct agent agent = {&scripted.model, tools, .reviewer = {reject_bad}, .sink = {ignore},
                              .max_turns = rows[i].max_turns};
        SCOPED(outcome) struct outcome outcome = {0};
        SCOPED(buf) struct buf transcript = BUF_INIT(KIB);

        history_init(&agent.history, "system");
        agent_run(&agent, "go", NULL, &outcome);
        transcribe(&agent.history, &transcript);
        history_drop(&agent.history);
        expect_number(rows[i].name, outcome.status, rows[i].status);
        expect_text(rows[i].name, &transcript, rows[i].history);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_ends_as_it_should_and_leaves_a_sound_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
