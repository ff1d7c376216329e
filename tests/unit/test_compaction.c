/*
 * Long runs against a model that has a window, and counts tokens in its own way.
 */
#include "unit.h"

#include "agent/agent.h"
#include "core/mem.h"

#define TASK "Count the llamas."
#define SKILL "Always count from the left."

enum summaries {
    SUMMARIES_BRIEF,
    SUMMARIES_ENDLESS,
    SUMMARIES_FAIL
};

struct scene {
    const char *name;
    uint64_t window;
    size_t result_bytes, calls, argument_bytes;
    enum summaries summaries;
    bool hides_window, hides_counts, has_images;
    double bytes_per_token; /* 0 for 4 */
    unsigned overflows_max;
};

struct rig {
    struct model model;
    struct scene scene;
    struct agent agent;
    json_t *stored; /* what a store would give back */
    unsigned turns_left, turn, compactions, overflows, summaries, squeezes;
    bool has_skill, has_compacted;
    uint64_t fullest_tokens; /* after a compaction */
    size_t sent_count;
    uint64_t sent_serial; /* of the last message but one */
};

static char *filler(size_t len) {
    static const char words[] = "the quick brown fox jumps over lazy dogs\n";
    char *text = xcalloc(len + 1, 1);

    for (size_t i = 0; i < len; i++) {
        text[i] = words[i % (sizeof words - 1)];
    }
    return text;
}

static uint64_t count_tokens(const struct scene *scene, const struct model_request *request) {
    size_t bytes = request->tools ? 400 : 0, images = 0;

    for (const struct message *m = request->messages;
         m < request->messages + request->message_count; m++) {
        bytes += 16 + strlen(m->text) + m->call_count * (40 + scene->argument_bytes);
        images += json_array_size(m->images);
    }
    return (uint64_t)((double)bytes / (scene->bytes_per_token > 0 ? scene->bytes_per_token : 4)) +
           1500 * images;
}

static bool mentions(const struct model_request *request, const char *text) {
    for (size_t i = 0; i < request->message_count; i++) {
        if (strstr(request->messages[i].text, text)) {
            return true;
        }
    }
    return false;
}

static void inspect(struct rig *rig, const struct model_request *request) {
    assert_true(mentions(request, TASK));
    assert_true(!rig->has_skill || mentions(request, SKILL));
    assert_false(mentions(request, "hutch was stopped")); /* no call was parted from its result */
    for (size_t i = 0; i < request->message_count; i++) {
        const struct message *message = &request->messages[i];
        if (message->call_count > 0) {
            assert_string_equal(json_string_value(message->echo), message->text);
            assert_int_equal(json_get_span(message->calls->arguments, "text").len,
                             rig->scene.argument_bytes);
        }
    }
    if (!rig->has_compacted && rig->sent_count > 0) {
        assert_int_equal(request->messages[rig->sent_count - 2].serial, rig->sent_serial);
    }
    rig->has_compacted = false;
    rig->sent_count = request->message_count;
    rig->sent_serial = request->messages[rig->sent_count - 2].serial;
}

static struct message next_reply(struct rig *rig) {
    struct message reply = {ROLE_ASSISTANT, xasprintf("step %u", rig->turn++)};
    SCOPED(mem) char *text = filler(rig->scene.argument_bytes);
    size_t count = rig->turns_left-- == 0 ? 0 : rig->has_skill ? MAX(rig->scene.calls, 1) : 1;

    reply.echo = json_string(reply.text);
    for (; reply.call_count < count; reply.call_count++) {
        reply.calls = xgrow(reply.calls, reply.call_count, sizeof *reply.calls);
        reply.calls[reply.call_count] =
            (struct tool_call){xstrdup(""), xstrdup(rig->has_skill ? "read" : "skill"),
                               json_pack("{s:s, s:i}", "text", text, "n", rig->turn)};
    }
    rig->has_skill |= count > 0;
    return reply;
}

static int complete(struct model *model, const struct model_request *request,
                    struct model_reply *reply, struct err *e) {
    struct rig *rig = (struct rig *)model;
    uint64_t tokens = count_tokens(&rig->scene, request);

    if (tokens >= rig->scene.window) {
        rig->overflows++;
        return err_set(e, MODEL_OVERFLOW, "too long");
    }
    reply->prompt_tokens = rig->scene.hides_counts ? 0 : tokens;
    if (request->tools) {
        inspect(rig, request);
        reply->message = next_reply(rig);
        return 0;
    }
    rig->summaries++;
    if (rig->scene.summaries == SUMMARIES_FAIL) {
        return err_set(e, -EIO, "no");
    }
    reply->message = (struct message){
        ROLE_ASSISTANT, filler(rig->scene.summaries == SUMMARIES_BRIEF ? 200 : 99000)};
    return 0;
}

static int run_tool(const struct tool_context *context, const json_t *arguments, struct buf *out,
                    struct err *e) {
    const struct scene *scene = &((const struct rig *)context->shell)->scene;
    SCOPED(mem)
    char *text = context->tool->is_lasting ? xstrdup(SKILL) : filler(scene->result_bytes);

    (void)arguments;
    (void)e;
    if (scene->has_images && !context->tool->is_lasting) {
        json_array_append_new(context->images, json_pack("{s:s}", "data", "?"));
    }
    buf_add_text(out, text);
    return 0;
}

static const struct tool *const tools[] = {
    &(struct tool){"read", "", .run = run_tool},
    &(struct tool){"skill", "", .run = run_tool, .is_lasting = true},
    NULL,
};

static void on_event(void *context, const struct event *event) {
    struct rig *rig = context;

    if (event->type == EVENT_COMPACTION) {
        rig->has_compacted = true;
        rig->compactions++;
        rig->fullest_tokens = MAX(rig->fullest_tokens, event->compaction->after_tokens);
        rig->squeezes += event->compaction->is_squeezed;
    }
}

static int store_add(void *rig, const struct message *message, const struct usage *usage,
                     struct err *e) {
    (void)usage;
    (void)e;
    return json_array_append_new(((struct rig *)rig)->stored, message_to_json(message));
}

static int store_compact(void *rig, const struct message *messages, size_t count,
                         const struct usage *usage, struct err *e) {
    json_array_clear(((struct rig *)rig)->stored);
    for (size_t i = 0; i < count; i++) {
        store_add(rig, &messages[i], usage, e);
    }
    return 0;
}

/* Starts the agent afresh from what is stored. */
static void resume(struct rig *rig) {
    SCOPED(mem) char *system_prompt = filler(4000);

    agent_drop(&rig->agent);
    rig->agent =
        (struct agent){&rig->model, tools, (struct shell *)rig,
                       .recorder = {store_add, store_compact, rig}, .sink = {on_event, rig}};
    rig->sent_count = 0;
    history_init(&rig->agent.history, system_prompt);
    for (size_t i = 0; i < json_array_size(rig->stored); i++) {
        struct message message;
        assert_int_equal(
            message_from_json(json_array_get(rig->stored, i), &message, &(struct err){0}), 0);
        history_add(&rig->agent.history, &message);
    }
}

static void rig_init(struct rig *rig, struct scene scene) {
    *rig =
        (struct rig){{.complete = complete, .window_tokens = scene.hides_window ? 0 : scene.window},
                     scene,
                     .stored = json_array()};
    resume(rig);
}

static void rig_drop(struct rig *rig) {
    agent_drop(&rig->agent);
    json_decref(rig->stored);
}

/* Returns why it failed, or "". */
static struct err ask(struct rig *rig, const char *prompt, unsigned turns) {
    SCOPED(outcome) struct outcome outcome = {0};

    rig->turns_left = turns;
    agent_run(&rig->agent, prompt, NULL, &outcome);
    return outcome.status == STATUS_DONE ? (struct err){0} : outcome.error;
}

TEST(the_task_and_what_is_lasting_outlive_compactions_and_a_resume) {
    static const struct scene scenes[] = {
        {"small results", 4096, 300},
        {"large results", 8000, 3000},
        {"a result larger than the window", 4096, 40000},
        {"a batch larger than the window", 4096, 2000, 12},
        {"more calls than fit", 4096, 50, 150},
        {"a reply larger than the window", 4096, 50, 1, 30000},
        {"images", 8000, 50, 2, .has_images = true},
        {"images that cannot fit", 4096, 50, 3, .has_images = true},
        {"summaries that go on and on", 4096, 1000, .summaries = SUMMARIES_ENDLESS},
        {"no summaries", 4096, 1000, .summaries = SUMMARIES_FAIL},
        {"no counts", 4096, 1000, .hides_counts = true},
        {"a sparse tokenizer", 4096, 9000, .summaries = SUMMARIES_ENDLESS, .bytes_per_token = 9},
        {"a dense tokenizer", 8000, 1500, .bytes_per_token = 1.5},
        {"dense, and no counts", 8000, 1500, .hides_counts = true, .bytes_per_token = 1.5,
         .overflows_max = 6},
        {"an unknown window", 4096, 1000, .hides_window = true, .overflows_max = 2},
        {"unknown, and far overshot", 4096, 60000, .hides_window = true, .overflows_max = 30},
        {"unknown, and large", 1000000, 30000, .hides_window = true},
    };
    for (size_t i = 0; i < COUNT(scenes); i++) {
        SCOPED(rig) struct rig rig;
        rig_init(&rig, scenes[i]);
        expect_bytes(scenes[i].name, span_of(ask(&rig, TASK, 40).msg), span_of(""));
        resume(&rig);
        expect_bytes(scenes[i].name, span_of(ask(&rig, "Go on.", 40).msg), span_of(""));
        expect_number(scenes[i].name,
                      scenes[i].hides_window || rig.fullest_tokens < scenes[i].window * 4 / 5,
                      true);
        if (rig.compactions < 2 || rig.overflows > scenes[i].overflows_max || rig.squeezes > 0) {
            fail_msg("%s: %u compactions, %u overflows, %u squeezes", scenes[i].name,
                     rig.compactions, rig.overflows, rig.squeezes);
        }
    }
}

TEST(a_compaction_makes_room_for_many_turns) {
    SCOPED(rig) struct rig rig;

    rig_init(&rig, (struct scene){"", 8000, 800});
    assert_string_equal(ask(&rig, TASK, 300).msg, "");
    assert_in_range(rig.compactions, 10, 25);
    assert_int_equal(rig.summaries, rig.compactions);
    assert_in_range(rig.agent.history.count, 3, 60);
}

TEST(prompts_without_end_leave_the_first_and_the_latest) {
    SCOPED(rig) struct rig rig;
    SCOPED(mem) char *prompt = filler(300);

    rig_init(&rig, (struct scene){"", 4096, 300});
    assert_string_equal(ask(&rig, TASK, 1).msg, "");
    for (int i = 0; i < 200; i++) {
        assert_string_equal(ask(&rig, prompt, 1).msg, "");
    }
    assert_true(rig.squeezes > 0);
    assert_int_equal(rig.overflows, 0);
}

TEST(only_a_task_that_cannot_fit_is_refused_and_the_next_is_not) {
    static const struct {
        size_t bytes;
        bool hides_window, fits;
    } rows[] = {
        {9000, false, true}, {13000, false, false}, {90000, false, false}, {90000, true, false}};

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(rig) struct rig rig;
        SCOPED(mem) char *words = filler(rows[i].bytes);
        SCOPED(mem) char *task = xasprintf(TASK "%s", words);

        rig_init(&rig, (struct scene){"", 4096, 1000, .hides_window = rows[i].hides_window});
        agent_tell(&rig.agent, &(struct message){ROLE_USER, filler(50000), .mark = MARK_LASTING},
                   NULL);
        struct err error = ask(&rig, task, 0);
        expect_number(error.msg, strstr(error.msg, "the task does not fit") == NULL, rows[i].fits);
        assert_string_equal(ask(&rig, TASK, 0).msg, "");
    }
}

TEST(a_compaction_can_be_asked_for) {
    SCOPED(rig) struct rig rig;
    SCOPED(outcome) struct outcome outcome = {0};

    rig_init(&rig, (struct scene){"", 100000, 3000});
    agent_compact(&rig.agent, NULL, &outcome);
    assert_string_equal(ask(&rig, TASK, 20).msg, "");
    assert_int_equal(rig.compactions, 0);
    uint64_t before = rig.agent.history.weight;
    agent_compact(&rig.agent, NULL, &outcome);
    assert_int_equal(outcome.status, STATUS_DONE);
    assert_true(rig.agent.history.weight < before / 2);
    assert_string_equal(ask(&rig, "Go on.", 1).msg, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_task_and_what_is_lasting_outlive_compactions_and_a_resume),
        cmocka_unit_test(a_compaction_makes_room_for_many_turns),
        cmocka_unit_test(prompts_without_end_leave_the_first_and_the_latest),
        cmocka_unit_test(only_a_task_that_cannot_fit_is_refused_and_the_next_is_not),
        cmocka_unit_test(a_compaction_can_be_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
