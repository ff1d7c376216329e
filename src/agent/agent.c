#include "agent/agent.h"

#include <inttypes.h>

#include "agent/calls.h"
#include "agent/compaction.h"
#include "core/mem.h"

/* These two hold only with no limit on turns, where such a model would never stop. */
#define IDLE_REJECTIONS_MAX 3
#define FUTILE_TURNS_MAX 30

/* For one turn. Each roughly halves a prompt whose window is unknown. */
#define OVERFLOWS_MAX 8

void agent_drop(struct agent *agent) {
    history_drop(&agent->history);
    consent_drop(&agent->consent);
}

static void on_stream(void *context, enum stream_part part, struct span text) {
    static const enum event_type types[] = {[STREAM_TEXT] = EVENT_TEXT,
                                            [STREAM_REASONING] = EVENT_REASONING,
                                            [STREAM_RETRY] = EVENT_RETRY};
    const struct run *run = context;

    EMIT(&run->agent->sink, types[part], .text = text);
}

static int send_history(struct run *run, struct model_reply *reply, struct err *e) {
    const struct transcript *sent = history_mend(&run->agent->history);
    struct model_request request = {.messages = sent->messages,
                                    .message_count = sent->count,
                                    .tools = run->tools,
                                    .stream = on_stream,
                                    .context = run,
                                    .cancel = run->cancel,
                                    .room_tokens = compaction_room_tokens(run)};

    *reply = (struct model_reply){0};
    return run_ask(run, &request, reply, e);
}

static int keep_reply(struct run *run, struct model_reply *reply, struct err *e) {
    struct outcome *outcome = run->outcome;
    struct span words = span_trim(span_of(reply->message.text));

    if (words.len > 0 || reply->message.call_count == 0) {
        free(outcome->answer);
        outcome->answer = xmemdup(words.ptr, words.len);
    }
    compaction_note_reply(run, reply);
    transcript_fit_calls(&run->agent->history.transcript, &reply->message);
    int r = run_keep(run, &reply->message, &reply->usage, e);
    EMIT(&run->agent->sink, EVENT_USAGE, .usage = &reply->usage);
    return r;
}

/* On success the reply is the last message of the history. */
static int ask_model(struct run *run, struct err *e) {
    struct model_reply reply;

    EMIT(&run->agent->sink, EVENT_REQUEST, .turn = ++run->outcome->turns);
    int r = send_history(run, &reply, e);
    for (int overflows = 0; r == MODEL_OVERFLOW && overflows < OVERFLOWS_MAX; overflows++) {
        EMIT(&run->agent->sink, EVENT_RETRY,
             .text = span_of("the prompt is too long for the model"));
        if (compaction_recover(run, e) < 0) {
            return e->code;
        }
        r = send_history(run, &reply, e);
    }
    return r < 0 ? r : keep_reply(run, &reply, e);
}

static bool is_rejection(enum status status) {
    return status == STATUS_CHECK_FAILED || status == STATUS_INVALID_OUTPUT;
}

static enum status review(struct run *run, const char *answer, struct err *e) {
    const struct reviewer *reviewer = &run->agent->reviewer;
    SCOPED(buf) struct buf feedback = BUF_INIT(RUN_RESULT_MAX);

    enum status status =
        reviewer->review ? reviewer->review(reviewer->context, answer, &feedback, run->cancel, e)
                         : STATUS_DONE;
    if (status == STATUS_SANDBOX_ERROR && e->code == SANDBOX_LOST) {
        buf_printf(&feedback, "The task is not done: %s", e->msg);
        status = run_replace_sandbox(run, &feedback, e) < 0 ? status_of_failure(e->code, status)
                                                            : STATUS_CHECK_FAILED;
    }
    if (is_rejection(status) &&
        run_keep(run, &(struct message){ROLE_USER, buf_take(&feedback)}, NULL, e) < 0) {
        return STATUS_STORE_ERROR;
    }
    return status;
}

static enum status give_up(struct run *run, struct err *e) {
    enum status status = review(run, NULL, e);

    if (status != STATUS_DONE) {
        return status;
    }
    err_set(e, -ELOOP,
            run->agent->max_turns
                ? "the model had not finished after %" PRIu64 " turns; raise --max-turns"
                : "the model was stuck after %" PRIu64 " turns, repeating calls that fail "
                  "in the same way; give it a hint, or set --max-turns to let it go on",
            run->outcome->turns);
    return STATUS_MAX_TURNS;
}

static enum status loop(struct run *run, struct err *e) {
    const struct agent *agent = run->agent;
    bool is_unlimited = agent->max_turns == 0;

    for (unsigned rejections = 0;;) {
        if (compaction_check(run, e) < 0 || ask_model(run, e) < 0) {
            return run_failure(run, STATUS_MODEL_ERROR);
        }
        struct message reply = agent->history.messages[agent->history.count - 1];
        bool was_last = run->outcome->turns == agent->max_turns;

        if (reply.call_count == 0) {
            enum status status = review(run, run->outcome->answer, e);
            bool is_stuck = is_unlimited && ++rejections == IDLE_REJECTIONS_MAX;
            if (!is_rejection(status) || was_last || is_stuck) {
                return status;
            }
            continue;
        }
        rejections = 0;
        if (calls_run(run, reply.calls, reply.call_count, e) < 0) {
            return run_failure(run, STATUS_SANDBOX_ERROR);
        }
        if (was_last || (is_unlimited && run->repeats.futile_turns >= FUTILE_TURNS_MAX)) {
            return give_up(run, e);
        }
    }
}

int agent_tell(struct agent *agent, struct message *message, struct err *e) {
    return run_keep(&(struct run){agent}, message, NULL, e);
}

void agent_run(struct agent *agent, const char *prompt, const struct cancel *cancel,
               struct outcome *outcome) {
    SCOPED(run) struct run run = run_begin(agent, cancel, outcome);
    struct message task = {ROLE_USER, xstrdup(prompt), .mark = MARK_TASK};

    outcome->status = run_keep(&run, &task, NULL, &outcome->error) < 0
                          ? STATUS_STORE_ERROR
                          : loop(&run, &outcome->error);
}

uint64_t agent_prompt_tokens(const struct agent *agent) {
    SCOPED(json) json_t *tools = tools_describe(agent->tools);

    return gauge_tokens(&agent->gauge, gauge_weigh_tools(tools) + agent->history.weight);
}

void agent_take_history(struct agent *agent, struct history *history) {
    history_drop(&agent->history);
    agent->history = *history;
    *history = (struct history){0};
    agent->epoch++;
}

void agent_note_new_model(struct agent *agent) {
    struct history plain = {0};

    for (size_t i = 0; i < agent->history.count; i++) {
        json_decref(json_take(&agent->history.messages[i].echo));
        history_add(&plain, &agent->history.messages[i]);
    }
    agent_take_history(agent, &plain);
    agent->gauge = (struct gauge){0};
}

void agent_compact(struct agent *agent, const struct cancel *cancel, struct outcome *outcome) {
    SCOPED(run) struct run run = run_begin(agent, cancel, outcome);

    outcome->status = compaction_force(&run, &outcome->error) < 0
                          ? run_failure(&run, STATUS_MODEL_ERROR)
                          : STATUS_DONE;
}
