#include "agent/calls.h"

#include <pthread.h>

#include "agent/revision.h"
#include "core/mem.h"

#define THREADS_MAX 8

/* What ends a batch early, beside a failure. */
#define SANDBOX_REPLACED 1

/* Until it is joined, its thread alone touches it. */
struct slot {
    const struct run *run;
    struct tool_call call; /* borrowed, but for arguments that the user has edited */
    json_t *edited;
    struct tool_context context;
    struct buf output;
    struct revision revision;
    const struct event_edit *edit;
    int result;
    struct err error;
    int64_t took_ms;
    pthread_t thread;
    bool has_thread;
};

struct batch {
    struct run *run;
    const struct tool_call *calls;
    size_t count;
    size_t begun;                   /* how many calls have had a slot */
    struct slot slots[THREADS_MAX]; /* by the call's index, in a ring */
};

static void on_progress(void *context, struct span output) {
    const struct slot *slot = context;

    EMIT(&slot->run->agent->sink, EVENT_TOOL_OUTPUT, .text = output, .call = &slot->call);
}

static struct slot *begin(struct batch *batch) {
    const struct run *run = batch->run;
    const struct agent *agent = run->agent;
    struct slot *slot = &batch->slots[batch->begun % THREADS_MAX];

    *slot = (struct slot){run, batch->calls[batch->begun++], .output = BUF_INIT(RUN_RESULT_MAX)};
    slot->context =
        (struct tool_context){.shell = agent->shell,
                              .command_timeout_ms = agent->command_timeout_ms,
                              .cancel = run->cancel,
                              .context = slot,
                              .follows_to_end = agent->sink.follows_to_end,
                              .output_bytes = tool_output_bytes_for(agent->model->window_tokens),
                              .images = json_array(),
                              .epoch = agent->epoch};
    return slot;
}

static void *work(void *context) {
    struct slot *slot = context;
    int64_t began_ms = clock_now_ms();

    slot->result = tools_call(slot->run->agent->tools, slot->call.name, slot->call.arguments,
                              &slot->context, &slot->output, &slot->error);
    slot->took_ms = clock_now_ms() - began_ms;
    return NULL;
}

static void join(struct slot *slot) {
    if (slot->has_thread) {
        pthread_join(slot->thread, NULL);
        slot->has_thread = false;
    }
}

static void slot_drop(struct slot *slot) {
    join(slot);
    json_decref(slot->edited);
    json_decref(slot->context.images);
    buf_drop(&slot->output);
    revision_drop(&slot->revision);
}

static bool can_overlap(const struct batch *batch, size_t index) {
    const struct agent *agent = batch->run->agent;
    const struct tool *tool = index < batch->count && !batch->calls[index].flaw
                                  ? tools_find(agent->tools, batch->calls[index].name)
                                  : NULL;

    return tool && tool->is_read_only &&
           !consent_is_needed(&agent->consent, tool, batch->calls[index].arguments);
}

/* Starts the call at `index` and those after it, as far as they may overlap. */
static void start_ahead(struct batch *batch, size_t index) {
    if (batch->begun == index && !can_overlap(batch, index + 1)) {
        return;
    }
    while (batch->begun < index + THREADS_MAX && can_overlap(batch, batch->begun)) {
        struct slot *slot = begin(batch);
        slot->has_thread = pthread_create(&slot->thread, NULL, work, slot) == 0;
        if (!slot->has_thread) {
            work(slot);
        }
    }
}

static int announce_change(const struct slot *slot, const struct tool *tool, struct err *e) {
    const struct agent *agent = slot->run->agent;
    const char *given = json_get_text(slot->call.arguments, "path");

    if (!tool || tool->is_read_only) {
        return 0;
    }
    SCOPED(mem) char *path = tool->writes_path ? shell_resolve(agent->shell, given) : NULL;
    return checkpointer_begin(&agent->checkpointer, path, slot->run->cancel, e);
}

static void work_in_view(struct slot *slot, const struct tool *tool) {
    const struct agent *agent = slot->run->agent;
    const char *path = json_get_text(slot->call.arguments, "path");

    if (agent->sink.wants_edits && tool && tool->writes_path) {
        revision_begin(&slot->revision, agent->shell, path, slot->run->cancel);
    }
    slot->context.progress = on_progress;
    work(slot);
    if (slot->result == 0) {
        slot->edit = revision_end(&slot->revision, agent->shell, slot->run->cancel);
    }
}

/* The user is asked first, so that the event tells of what really runs. */
static void run_alone(struct batch *batch) {
    struct agent *agent = batch->run->agent;
    struct slot *slot = begin(batch);
    const struct tool *tool = tools_find(agent->tools, slot->call.name);

    if (slot->call.flaw) {
        slot->result = err_set(&slot->error, -EINVAL, "%s", slot->call.flaw);
    } else if (consent_is_needed(&agent->consent, tool, slot->call.arguments)) {
        checkpointer_end(&agent->checkpointer, batch->run->cancel);
        slot->result = consent_ask(&agent->consent, &agent->sink, tool, &slot->call, &slot->edited,
                                   batch->run->cancel, &slot->error);
        slot->call.arguments = slot->edited ? slot->edited : slot->call.arguments;
    }
    EMIT(&agent->sink, EVENT_TOOL_CALL, .call = &slot->call);
    if (slot->result == 0) {
        slot->result = announce_change(slot, tool, &slot->error);
    }
    if (slot->result == 0) {
        work_in_view(slot, tool);
    }
}

static void describe(const struct slot *slot, struct buf *out) {
    if (slot->edited) {
        buf_add_text(out, "[The user edited this call. It ran with: ");
        json_write(out, slot->edited);
        buf_add_text(out, "]\n");
    }
    buf_add(out, buf_span(&slot->output));
    tool_finish_result(out, slot->result < 0 ? &slot->error : NULL);
}

/* Returns what the slot means for the rest of the batch. */
static int follow_up(struct batch *batch, const struct slot *slot, struct buf *text,
                     struct err *e) {
    if (!sandbox_is_fatal(slot->result)) {
        return 0;
    }
    *e = slot->error;
    if (slot->result != SANDBOX_LOST) {
        return slot->result;
    }
    for (size_t i = 0; i < THREADS_MAX; i++) {
        join(&batch->slots[i]); /* they hold the old sandbox */
    }
    checkpointer_end(&batch->run->agent->checkpointer, batch->run->cancel);
    return run_replace_sandbox(batch->run, text, e) < 0 ? e->code : SANDBOX_REPLACED;
}

static int keep_result(struct batch *batch, size_t index, struct err *e) {
    struct run *run = batch->run;
    struct slot *slot = &batch->slots[index % THREADS_MAX];
    const struct tool *tool = tools_find(run->agent->tools, slot->call.name);
    SCOPED(buf) struct buf text = BUF_INIT(2 * RUN_RESULT_MAX);
    bool failed = slot->result < 0, is_lasting = !failed && tool->is_lasting;

    describe(slot, &text);
    int r = follow_up(batch, slot, &text, e);
    size_t own_len = text.len;
    repeats_watch(
        &run->repeats,
        &(struct repeat){&slot->call, failed, r != 0 || index + 1 == batch->count, slot->took_ms},
        &text);
    if (is_lasting) {
        buf_truncate(&text, own_len); /* a remark on repeats should not last */
    }
    struct message message = {
        ROLE_TOOL,
        xmemdup(buf_text(&text), text.len),
        .call_id = xstrdup(slot->call.id),
        .is_error = failed,
        .mark = is_lasting ? MARK_LASTING : MARK_NONE,
        .images = json_array_size(slot->context.images) ? json_take(&slot->context.images) : NULL};
    r = run_keep(run, &message, NULL, e) < 0 ? e->code : r;
    EMIT(&run->agent->sink, EVENT_TOOL_RESULT, .text = buf_span(&text), .call = &slot->call,
         .edit = slot->edit, .is_error = failed);
    return r;
}

static int run_call(struct batch *batch, size_t index, struct err *e) {
    struct slot *slot = &batch->slots[index % THREADS_MAX];

    start_ahead(batch, index);
    if (batch->begun == index) {
        run_alone(batch);
    } else {
        EMIT(&batch->run->agent->sink, EVENT_TOOL_CALL, .call = &batch->calls[index]);
        join(slot);
    }
    int r = keep_result(batch, index, e);
    slot_drop(slot);
    return r;
}

/* One that was started ahead has only read, so it is as good as not run. */
static int skip_call(struct batch *batch, size_t index, int cause, struct err *e) {
    struct message message = {ROLE_TOOL, .call_id = xstrdup(batch->calls[index].id),
                              .is_error = true};

    if (index < batch->begun) {
        slot_drop(&batch->slots[index % THREADS_MAX]);
        batch->run->agent->epoch++;
    }
    message.text =
        xstrdup(cause == SANDBOX_REPLACED ? "Error: not run, because the sandbox was replaced"
                                          : "Error: not run, because the turn was stopped");
    return run_keep(batch->run, &message, NULL, e) < 0 ? e->code : cause;
}

/* The later calls count on the earlier ones, and on the sandbox that those ran in. */
int calls_run(struct run *run, const struct tool_call *calls, size_t count, struct err *e) {
    struct batch batch = {run, calls, count};
    int r = 0;

    for (size_t i = 0; i < count; i++) {
        r = r == 0 ? cancel_check(run->cancel, e) : r;
        r = r == 0 ? run_call(&batch, i, e) : skip_call(&batch, i, r, e);
    }
    checkpointer_end(&run->agent->checkpointer, run->cancel);
    return MIN(r, 0);
}
