#include "front/acp/turn.h"

#include "core/mem.h"
#include "front/acp/content.h"
#include "front/acp/lifetime.h"
#include "front/slash.h"
#include "session/aside.h"
#include "session/past.h"
#include "session/steering.h"

void turn_announce_commands(const struct link *link) {
    json_t *commands = json_array();

    for (const struct slash *const *each = slash_commands; *each; each++) {
        json_t *input = (*each)->operands ? json_pack("{s:s}", "hint", (*each)->operands) : NULL;
        json_array_append_new(commands, json_pack("{s:s, s:s, s:o*}", "name", (*each)->name,
                                                  "description", (*each)->summary, "input", input));
    }
    link_update(link, "available_commands_update",
                json_pack("{s:o}", "availableCommands", commands));
}

static int stop(struct errand *errand, const char *reason) {
    errand->result = errand->result ? errand->result : json_object();
    json_object_set_new(errand->result, "stopReason", json_string(reason));
    return 0;
}

static int run_command(struct errand *errand, const struct slash *command, struct span operands,
                       struct err *e) {
    struct chat *chat = errand->chat;
    SCOPED(slash_reply) struct slash_reply reply = SLASH_REPLY_INIT;
    SCOPED(mem) char *words = xmemdup(operands.ptr, operands.len);
    SCOPED(buf) struct buf shown = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */

    int r = command->run(&chat->session, words, &reply, &errand->cancel, e);
    if (reply.text.len > 0) {
        link_add_fenced(&shown, "", buf_span(&reply.text));
    }
    if (reply.patch.len > 0) {
        link_add_fenced(&shown, "diff", buf_span(&reply.patch));
    }
    if (reply.prompt) {
        buf_add_text(&shown, "The model no longer knows of this prompt, or of what followed:\n");
        link_add_fenced(&shown, "", span_of(reply.prompt));
    }
    if (shown.len > 0) {
        herald_say(&chat->herald, buf_span(&shown));
    }
    if (picker_note_model(&chat->picker, chat->session.agent.model->name)) {
        chat->has_sought_window = false;
        picker_announce(&chat->picker, &chat->link);
    }
    herald_usage(&chat->herald);
    return r < 0 ? r : stop(errand, "end_turn");
}

/* A model that has only talked has had no need of its window's size, but the editor shows it. */
static void seek_window(struct chat *chat, const struct cancel *cancel) {
    struct model *model = chat->session.agent.model;

    if (model->window_tokens == 0 && !chat->has_sought_window) {
        chat->has_sought_window = true;
        model->find_window(model, cancel);
        herald_usage(&chat->herald);
    }
}

static json_t *describe_usage(const struct usage *usage) {
    json_int_t in = (json_int_t)usage->request_tokens, out = (json_int_t)usage->response_tokens;

    return json_pack("{s:{s:I, s:I, s:I, s:I}}", "usage", "totalTokens", in + out, "inputTokens",
                     in, "outputTokens", out, "cachedReadTokens", (json_int_t)usage->cached_tokens);
}

/* NULL for an ending that is an error. */
static const char *stop_reason_of(const struct outcome *outcome) {
    int code = outcome->status == STATUS_MODEL_ERROR ? outcome->error.code : 0;

    return outcome->status == STATUS_DONE        ? "end_turn"
           : outcome->status == STATUS_MAX_TURNS ? "max_turn_requests"
           : code == MODEL_CUT_OFF               ? "max_tokens"
           : code == MODEL_FILTERED              ? "refusal"
                                                 : NULL;
}

static int ask_model(struct errand *errand, const char *prompt, struct err *e) {
    struct chat *chat = errand->chat;
    SCOPED(outcome) struct outcome outcome = {0};

    session_ask(&chat->session, prompt, &errand->cancel, &outcome);
    errand->result = describe_usage(&outcome.usage);
    const char *reason = stop_reason_of(&outcome);
    if (!reason) {
        *e = outcome.error;
        return e->code < 0 ? e->code : JSONRPC_INTERNAL_ERROR;
    }
    if (outcome.status == STATUS_DONE) {
        seek_window(chat, &errand->cancel);
    } else {
        herald_notice(&chat->herald, "%s", outcome.error.msg);
    }
    /* After a refusal an editor takes the prompt off the screen, unless work was done for it. */
    if (strcmp(reason, "refusal") == 0 && outcome.turns == 1) {
        SCOPED(rewind) struct rewind rewind = {0};
        past_rewind(&chat->session, false, &errand->cancel, &rewind, e);
    }
    return stop(errand, reason);
}

static int take_turn(struct errand *errand, const json_t *blocks, struct err *e) {
    struct chat *chat = errand->chat;
    SCOPED(buf) struct buf prompt = BUF_INIT(SIZE_MAX / 2); /* the line has had its limit */
    struct span name, operands;

    if (cancel_check(&errand->cancel, e) < 0 ||
        lifetime_ensure_open(chat, &errand->cancel, e) < 0) {
        return e->code;
    }
    errand->cancel.deadline_ms = clock_deadline_ms(chat->settings.timeout_ms);
    if (content_gather(blocks, &chat->session, &chat->herald, &prompt, &errand->cancel, e) < 0) {
        return e->code;
    }
    /* A word that is no command may be a path, as in "/tmp is full". */
    bool is_typed = *json_get_text(json_array_get(blocks, 0), "text");
    const struct slash *command =
        is_typed && slash_split(buf_text(&prompt), &name, &operands) ? slash_find(name) : NULL;
    if (command) {
        aside_forget(&chat->session);
        return run_command(errand, command, operands, e);
    }
    return ask_model(errand, buf_text(&prompt), e);
}

int turn_prompt(struct errand *errand, struct err *e) {
    struct chat *chat = errand->chat;
    const json_t *blocks = json_object_get(errand->params, "prompt");

    if (!chat->is_known) {
        return params_no_session(chat->id, e);
    }
    if (content_check(blocks, e) < 0) {
        return e->code;
    }
    herald_begin_turn(&chat->herald);
    int r = take_turn(errand, blocks, e);
    herald_end_turn(&chat->herald);
    /* Whatever else has gone wrong meanwhile, ACP wants this answer to a cancel. */
    errand->cancel.deadline_ms = CLOCK_NEVER;
    return cancel_check(&errand->cancel, &(struct err){0}) < 0 ? stop(errand, "cancelled") : r;
}

int turn_switch_model(struct errand *errand, struct err *e) {
    struct chat *chat = errand->chat;
    const char *model = json_get_text(errand->params, "value");

    if (!chat->is_known) {
        return params_no_session(chat->id, e);
    }
    if (!chat->is_open || !picker_offers(&chat->picker, model)) {
        return err_set(e, JSONRPC_INVALID_PARAMS, "the model \"%.80s\" is not among the choices",
                       model);
    }
    if (steering_switch_model(&chat->session, model, &errand->cancel, e) < 0) {
        return e->code;
    }
    chat->has_sought_window = false;
    picker_note_model(&chat->picker, chat->session.agent.model->name);
    herald_usage(&chat->herald);
    errand->result = picker_describe(&chat->picker, false);
    return 0;
}

static int set_mode_by(const struct errand *errand, const char *key, struct err *e) {
    struct chat *chat = errand->chat;
    const char *mode;

    if (params_text(errand->params, key, &mode, e) < 0) {
        return e->code;
    }
    return chat->is_known ? picker_set_mode(&chat->picker, mode, &chat->link, e)
                          : params_no_session(chat->id, e);
}

int turn_set_mode(struct errand *errand, struct err *e) {
    return set_mode_by(errand, "modeId", e);
}

int turn_pick_mode(struct errand *errand, struct err *e) {
    if (set_mode_by(errand, "value", e) < 0) {
        return e->code;
    }
    errand->result = picker_describe(&errand->chat->picker, false);
    return 0;
}
