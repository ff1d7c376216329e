#include "agent/agent.h"

#include <inttypes.h>

#include "core/mem.h"

#define RESULT_MAX (16 * TOOL_OUTPUT_BYTES)

/* With no limit on turns, a model that only repeats a rejected answer would never stop. */
#define IDLE_REJECTIONS_MAX 3

/* For one prompt. Something that kills every sandbox would otherwise go on spending tokens. */
#define REPLACEMENTS_MAX 3

struct run {
    struct agent *agent;
    const struct cancel *cancel;
    struct outcome *outcome;
    json_t *tools;
    const struct tool_call *call; /* the one that is running */
    unsigned replacements;
    bool is_unrecorded;
};

static void on_stream(void *context, enum stream_part part, struct span text) {
    static const enum event_type types[] = {[STREAM_TEXT] = EVENT_TEXT,
                                            [STREAM_REASONING] = EVENT_REASONING,
                                            [STREAM_RETRY] = EVENT_RETRY};
    const struct run *run = context;

    EMIT(&run->agent->sink, types[part], .text = text);
}

static void on_progress(void *context, struct span output) {
    const struct run *run = context;
    EMIT(&run->agent->sink, EVENT_TOOL_OUTPUT, .text = output, .call = run->call);
}

/* Takes the message. Once the recorder has failed, the run only winds down. */
static int keep(struct run *run, struct message *message, const struct usage *usage,
                struct err *e) {
    struct agent *agent = run->agent;
    const struct message *kept = history_add(&agent->history, message);

    if (!run->is_unrecorded && agent->recorder.add) {
        run->is_unrecorded = agent->recorder.add(agent->recorder.context, kept, usage, e) < 0;
        return run->is_unrecorded ? e->code : 0;
    }
    return 0;
}

static int keep_user(struct run *run, const char *text, enum mark mark, struct err *e) {
    return keep(run, &(struct message){ROLE_USER, xstrdup(text), .mark = mark}, NULL, e);
}

/* On success the reply is the last message of the history. */
static int ask_model(struct run *run, struct err *e) {
    struct agent *agent = run->agent;
    struct outcome *outcome = run->outcome;
    const struct transcript *sent = history_mend(&agent->history);
    struct model_request request = {sent->messages, sent->count, run->tools,
                                    on_stream,      run,         run->cancel};
    struct model_reply reply = {0};

    EMIT(&agent->sink, EVENT_REQUEST, .turn = ++outcome->turns);
    int r = model_ask(agent->model, &request, &reply, e);
    outcome->usage.requests += reply.usage.requests;
    outcome->usage.request_tokens += reply.usage.request_tokens;
    outcome->usage.response_tokens += reply.usage.response_tokens;
    if (r < 0) {
        return r;
    }
    EMIT(&agent->sink, EVENT_USAGE, .usage = &reply.usage);
    struct span words = span_trim(span_of(reply.message.text));
    if (words.len > 0 || reply.message.call_count == 0) {
        free(outcome->answer);
        outcome->answer = xmemdup(words.ptr, words.len);
    }
    transcript_fit_calls(sent, &reply.message);
    return keep(run, &reply.message, &reply.usage, e);
}

/* `e` holds the loss, and keeps it if there is to be no other sandbox. */
static int replace_sandbox(struct run *run, struct buf *news, struct err *e) {
    const struct replacer *replacer = &run->agent->replacer;

    if (!replacer->replace) {
        return e->code;
    }
    if (run->replacements++ == REPLACEMENTS_MAX) {
        return err_set(e, e->code, "%s, as were %d before it", e->msg, REPLACEMENTS_MAX);
    }
    tool_end_line(news);
    return replacer->replace(replacer->context, news, run->cancel, e);
}

/* A tool's failure is news for the model. Returns 1 if the sandbox has been replaced, and fails
 * only for a cancel, or a sandbox that could not be. */
static int run_call(struct run *run, const struct tool_call *call, struct err *e) {
    struct agent *agent = run->agent;
    SCOPED(json) json_t *images = json_array();
    uint64_t window = agent->model->window_tokens;
    struct tool_context context = {
        agent->shell, agent->command_timeout_ms,          run->cancel, on_progress,
        run,          MIN(window / 2, TOOL_OUTPUT_BYTES), images};
    const struct tool *tool = tools_find(agent->tools, call->name);
    SCOPED(buf) struct buf result = BUF_INIT(RESULT_MAX);

    run->call = call;
    EMIT(&agent->sink, EVENT_TOOL_CALL, .call = call);
    int r = call->flaw
                ? err_set(e, -EINVAL, "%s", call->flaw)
                : tools_call(agent->tools, call->name, call->arguments, &context, &result, e);
    bool failed = r < 0;
    if (failed) {
        tool_end_line(&result);
        buf_printf(&result, "Error: %s", e->msg);
    } else if (result.len == 0) {
        buf_add_text(&result, "[no output]");
    }
    if (r == SANDBOX_LOST) {
        r = replace_sandbox(run, &result, e) < 0 ? e->code : 1;
    } else if (!cancel_is_cause(r)) {
        r = 0;
    }
    EMIT(&agent->sink, EVENT_TOOL_RESULT, .text = buf_span(&result), .call = call,
         .is_error = failed);
    struct message message = {ROLE_TOOL,
                              buf_take(&result),
                              .call_id = xstrdup(call->id),
                              .is_error = failed,
                              .mark = !failed && tool->is_lasting ? MARK_LASTING : MARK_NONE,
                              .images = json_array_size(images) > 0 ? json_take(&images) : NULL};
    return keep(run, &message, NULL, e) < 0 ? e->code : r;
}

/* The later calls of a batch count on the earlier ones, and on the sandbox that those ran in. */
static int run_calls(struct run *run, const struct tool_call *calls, size_t count, struct err *e) {
    int r = 0;

    for (size_t i = 0; i < count; i++) {
        if (r == 0 && (r = cancel_check(run->cancel, e)) == 0) {
            r = run_call(run, &calls[i], e);
        } else {
            struct message message = {
                ROLE_TOOL,
                xstrdup(r > 0 ? "Error: not run, because the sandbox was replaced"
                              : "Error: not run, because the turn was stopped"),
                .call_id = xstrdup(calls[i].id), .is_error = true};
            r = keep(run, &message, NULL, e) < 0 ? e->code : r;
        }
    }
    return MIN(r, 0);
}

static bool is_rejection(enum status status) {
    return status == STATUS_CHECK_FAILED || status == STATUS_INVALID_OUTPUT;
}

static enum status review(struct run *run, const char *answer, struct err *e) {
    const struct reviewer *reviewer = &run->agent->reviewer;
    SCOPED(buf) struct buf feedback = BUF_INIT(RESULT_MAX);

    enum status status =
        reviewer->review ? reviewer->review(reviewer->context, answer, &feedback, run->cancel, e)
                         : STATUS_DONE;
    if (status == STATUS_SANDBOX_ERROR && e->code == SANDBOX_LOST) {
        buf_printf(&feedback, "The task is not done: %s", e->msg);
        status = replace_sandbox(run, &feedback, e) < 0 ? status_of_failure(e->code, status)
                                                        : STATUS_CHECK_FAILED;
    }
    if (is_rejection(status) && keep_user(run, buf_text(&feedback), MARK_NONE, e) < 0) {
        return STATUS_STORE_ERROR;
    }
    return status;
}

static enum status out_of_turns(struct run *run, struct err *e) {
    enum status status = review(run, NULL, e);

    if (status != STATUS_DONE) {
        return status;
    }
    err_set(e, -ELOOP, "the model had not finished after %" PRIu64 " turns; raise --max-turns",
            run->outcome->turns);
    return STATUS_MAX_TURNS;
}

static enum status loop(struct run *run, struct err *e) {
    const struct agent *agent = run->agent;

    for (unsigned rejections = 0;;) {
        if (ask_model(run, e) < 0) {
            return status_of_failure(e->code, STATUS_MODEL_ERROR);
        }
        struct message reply = agent->history.messages[agent->history.count - 1];
        bool was_last = run->outcome->turns == agent->max_turns;

        if (reply.call_count == 0) {
            enum status status = review(run, run->outcome->answer, e);
            bool is_stuck = agent->max_turns == 0 && ++rejections == IDLE_REJECTIONS_MAX;
            if (!is_rejection(status) || was_last || is_stuck) {
                return status;
            }
            continue;
        }
        rejections = 0;
        if (run_calls(run, reply.calls, reply.call_count, e) < 0) {
            return status_of_failure(e->code, STATUS_SANDBOX_ERROR);
        }
        if (was_last) {
            return out_of_turns(run, e);
        }
    }
}

void agent_run(struct agent *agent, const char *prompt, const struct cancel *cancel,
               struct outcome *outcome) {
    SCOPED(json) json_t *tools = tools_describe(agent->tools);
    struct run run = {agent, cancel, outcome, tools, NULL, 0};

    if (keep_user(&run, prompt, MARK_TASK, &outcome->error) == 0) {
        outcome->status = loop(&run, &outcome->error);
    }
    if (run.is_unrecorded) {
        outcome->status = STATUS_STORE_ERROR;
    }
}
