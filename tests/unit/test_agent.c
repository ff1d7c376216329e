/*
 * The agent loop, with no server and no sandbox.
 */
#include "unit.h"

#include <pthread.h>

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

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int arrived, reading, most_reading, writes_amid_reads;
} hall = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* Waits until eight have come, so it succeeds only if calls overlap. */
static int run_read(const struct tool_context *context, const json_t *arguments, struct buf *out,
                    struct err *e) {
    struct timespec deadline = {time(NULL) + 10};
    int r = 0;

    (void)arguments;
    pthread_mutex_lock(&hall.lock);
    hall.arrived++;
    hall.reading++;
    hall.most_reading = MAX(hall.most_reading, hall.reading);
    pthread_cond_broadcast(&hall.changed);
    while (hall.arrived < 8 && r == 0) {
        r = pthread_cond_timedwait(&hall.changed, &hall.lock, &deadline);
    }
    hall.reading--;
    pthread_mutex_unlock(&hall.lock);
    buf_add_text(out, context->tool->name);
    return r == 0 ? 0 : err_set(e, -r, "alone");
}

static int run_write(const struct tool_context *context, const json_t *arguments, struct buf *out,
                     struct err *e) {
    pthread_mutex_lock(&hall.lock);
    hall.writes_amid_reads += hall.reading > 0;
    pthread_mutex_unlock(&hall.lock);
    return run_echo(context, arguments, out, e);
}

static const struct tool *const tools[] = {
    &(struct tool){"a", "", .run = run_read, .is_read_only = true},
    &(struct tool){"b", "", .run = run_read, .is_read_only = true},
    &(struct tool){"write", "", .run = run_write},
    &(struct tool){"peek", "", .run = run_echo, .is_read_only = true},
    &(struct tool){"peek-lose", "", .run = run_lose, .is_read_only = true},
    &(struct tool){
        "host", "", {{"times", PARAMETER_COUNT}}, run_echo, .is_read_only = true, .must_ask = true},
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
        {"the sandbox is lost amid reads",
         {"+peek+peek-lose+peek"},
         0,
         STATUS_SANDBOX_ERROR,
         "U:go A: T:echo x0 T:Error: no T:Error: not run, becaus"},
        {"nobody to ask",
         {"+host+peek", "hi"},
         0,
         STATUS_DONE,
         "U:go A: T:Error: not run: host n T:echo x0 A:hi"},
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

/* An agent that logs its events and records, and approves as it is told. */
struct rig {
    struct scripted scripted;
    struct agent agent;
    struct outcome outcome;
    struct buf log;
    int records_left;
    struct approval approval;
};

static void rig_drop(struct rig *rig) {
    agent_drop(&rig->agent);
    outcome_drop(&rig->outcome);
    buf_drop(&rig->log);
    approval_drop(&rig->approval);
}

static void log_event(void *rig, const struct event *event) {
    if (event->type == EVENT_TOOL_CALL || event->type == EVENT_TOOL_RESULT) {
        buf_printf(&((struct rig *)rig)->log, "%s",
                   event->type == EVENT_TOOL_CALL ? event->call->name
                   : event->is_error              ? "!"
                                                  : ".");
    }
}

static int log_record(void *context, const struct message *message, const struct usage *usage,
                      struct err *e) {
    struct rig *rig = context;

    assert_true((usage != NULL) == (message->role == ROLE_ASSISTANT));
    buf_add_char(&rig->log, "SUAT"[message->role]);
    return rig->records_left-- > 0 ? 0 : err_set(e, -ENOSPC, "full");
}

static int approve(void *context, const struct tool_call *call, struct approval *out,
                   const struct cancel *cancel, struct err *e) {
    struct rig *rig = context;

    (void)call;
    (void)cancel;
    (void)e;
    buf_add_char(&rig->log, '?');
    *out = (struct approval){rig->approval.answer, json_incref(rig->approval.arguments),
                             xstrdup("why")};
    return 0;
}

static void rig_init(struct rig *rig, const char *const *replies) {
    *rig = (struct rig){{{.complete = complete}, replies},
                        {&rig->scripted.model, tools, .sink = {log_event, rig, NULL, approve}},
                        .log = BUF_INIT(4 * KIB)};
    history_init(&rig->agent.history, "system");
}

static const char *text_from_end(const struct rig *rig, size_t back) {
    return rig->agent.history.messages[rig->agent.history.count - 1 - back].text;
}

TEST(nothing_is_done_before_it_is_recorded) {
    static const char *const logs[] = {
        "U", "UA", "UAechoT.", "UAechoT.failT!", "UAechoT.failT!A", "UAechoT.failT!A"};

    for (int i = 0; i < (int)COUNT(logs); i++) {
        SCOPED(rig) struct rig rig;
        rig_init(&rig, (const char *const[]){"+echo+fail", "hi", NULL});
        rig.agent.recorder = (struct recorder){log_record, NULL, &rig};
        rig.records_left = i;
        agent_run(&rig.agent, "go", NULL, &rig.outcome);
        expect_text("log", &rig.log, logs[i]);
        expect_number(logs[i], rig.outcome.status, i < 5 ? STATUS_STORE_ERROR : STATUS_DONE);
    }
}

TEST(reads_overlap_within_bounds_and_are_told_in_order) {
    SCOPED(rig) struct rig rig;
    SCOPED(buf) struct buf transcript = BUF_INIT(KIB);

    rig_init(&rig, (const char *const[]){"+a+b+b+a+a+a+b+a+b+b+write+b+a", "hi", NULL});
    agent_run(&rig.agent, "go", NULL, &rig.outcome);
    transcribe(&rig.agent.history, &transcript);
    expect_text("events", &rig.log, "a.b.b.a.a.a.b.a.b.b.write.b.a.");
    expect_text("results", &transcript,
                "U:go A: T:a T:b T:b T:a T:a T:a T:b T:a T:b T:b T:echo x0 T:b T:a A:hi");
    assert_int_equal(hall.most_reading, 8);
    assert_int_equal(hall.writes_amid_reads, 0);
}

TEST(a_call_runs_as_the_user_says) {
    static const struct {
        int answer, times;
        const char *log, *result;
    } rows[] = {
        {APPROVAL_ONCE, 2, "?host.?host.", "echo x2"},
        {APPROVAL_ALWAYS, 2, "?host.host.", "echo x2"},
        {APPROVAL_REJECTED, 5, "?host!?host!",
         "Error: not run: the user rejected this call, and said: why"},
        {APPROVAL_ONCE, 5, "?host.?host.",
         "[The user edited this call. It ran with: {\"times\":\"5\"}]\necho x5"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(rig) struct rig rig;
        rig_init(&rig, (const char *const[]){"+host+host", "hi", NULL});
        rig.approval =
            (struct approval){(unsigned)rows[i].answer,
                              json_pack("{s:o}", "times", json_sprintf("%d", rows[i].times))};
        agent_run(&rig.agent, "go", NULL, &rig.outcome);
        expect_text(rows[i].result, &rig.log, rows[i].log);
        assert_string_equal(text_from_end(&rig, 1), rows[i].result);
        assert_string_equal(
            json_get_text(rig.agent.history.messages[2].calls[0].arguments, "times"), "2");
    }
}

TEST(repeats_are_named_to_the_model) {
    static const struct {
        const char *name, *replies[8], *remark;
    } rows[] = {
        {"a retry", {"+fail", "+fail"}, NULL},
        {"one turn", {"+fail+fail+fail"}, NULL},
        {"the same failure",
         {"+fail", "+fail", "+fail"},
         "fail call has now failed in the same way 3 times"},
        {"with work between", {"+fail", "+echo", "+peek+fail", "+write", "+fail"}, "3 times"},
        {"the same success",
         {"+echo", "+echo", "+echo", "+echo"},
         "same calls with the same results 4 times"},
        {"a cycle",
         {"+echo", "+peek", "+echo", "+peek", "+echo", "+peek"},
         "cycle of calls with the same results 3"},
        {"no cycle", {"+echo", "+peek", "+echo", "+write", "+echo", "+peek"}, NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(rig) struct rig rig;
        rig_init(&rig, rows[i].replies);
        agent_run(&rig.agent, "go", NULL, &rig.outcome);
        const char *found =
            strstr(text_from_end(&rig, 0), rows[i].remark ? rows[i].remark : "times");
        expect_number(rows[i].name, found != NULL, rows[i].remark != NULL);
    }
}

TEST(only_a_cycle_that_fails_ends_a_run_that_has_no_limit) {
    static const struct {
        const char *odd, *even;
        uint64_t max_turns, turns;
    } rows[] = {{"+fail", "+fail", 0, 32},
                {"+fail", "+echo", 0, 35},
                {"+echo", "+echo", 0, 100},
                {"+fail", "+fail", 200, 100}};

    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *replies[101] = {[99] = "hi"};
        SCOPED(rig) struct rig rig;
        for (size_t turn = 0; turn < 99; turn++) {
            replies[turn] = turn % 2 ? rows[i].odd : rows[i].even;
        }
        rig_init(&rig, replies);
        rig.agent.max_turns = rows[i].max_turns;
        agent_run(&rig.agent, "go", NULL, &rig.outcome);
        assert_int_equal(rig.outcome.turns, rows[i].turns);
        assert_int_equal(rig.outcome.status, rows[i].turns < 100 ? STATUS_MAX_TURNS : STATUS_DONE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_ends_as_it_should_and_leaves_a_sound_history),
        cmocka_unit_test(nothing_is_done_before_it_is_recorded),
        cmocka_unit_test(reads_overlap_within_bounds_and_are_told_in_order),
        cmocka_unit_test(a_call_runs_as_the_user_says),
        cmocka_unit_test(repeats_are_named_to_the_model),
        cmocka_unit_test(only_a_cycle_that_fails_ends_a_run_that_has_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
