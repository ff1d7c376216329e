/*
 * Talks to a model server with no sandbox and no loop, for test_model_wire.py.
 *
 * It takes hutch's flags, and on stdin {"messages", "tools", "room", "requests"}. For each request
 * it prints one line on what came of it. Each reply joins the history by way of its stored form,
 * with a result for every call, or else a further prompt.
 */
#include "config/flags.h"
#include "core/mem.h"
#include "model/client.h"

struct play {
    struct message *messages;
    size_t count;
    struct buf streamed[STREAM_RETRY], notices;
};

static void on_stream(void *context, enum stream_part part, struct span text) {
    buf_add(&((struct play *)context)->streamed[part], text);
}

static void on_notice(void *context, const struct notice *notice) {
    buf_printf(&((struct play *)context)->notices, "%s\n", notice->text);
}

/* Takes `stored`. */
static void add(struct play *play, json_t *stored) {
    play->messages = xgrow(play->messages, play->count, sizeof *play->messages);
    if (message_from_json(stored, &play->messages[play->count], &(struct err){0}) < 0) {
        abort();
    }
    play->count++;
    play->messages[play->count - 1].serial = play->count;
    json_decref(stored);
}

static void go_on(struct play *play, const struct message *reply) {
    add(play, message_to_json(reply));
    for (size_t i = 0, first = play->count - 1; i < reply->call_count; i++) {
        char **id = &play->messages[first].calls[i].id;
        if (!**id) {
            free(*id);
            *id = xasprintf("made_%zu", play->count);
        }
        add(play, json_pack("{s:s, s:s, s:s}", "role", "tool", "text", "ok", "call_id", *id));
    }
    if (reply->call_count == 0) {
        add(play, json_pack("{s:s, s:s}", "role", "user", "text", "Go on."));
    }
}

static json_t *drain(struct buf *text) {
    json_t *value = json_text(buf_span(text));

    buf_drop(text);
    return value;
}

static void ask(struct play *play, struct model *model, const json_t *job) {
    struct model_request request = {
        play->messages, play->count, json_object_get(job, "tools"), on_stream,
        play,           NULL,        json_get_count(job, "room")};
    struct model_reply reply = {0};
    struct err e = {0};

    int r = model->complete(model, &request, &reply, &e);
    SCOPED(json)
    json_t *line =
        json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:[I, I, I]}", "verdict",
                  r == 0                 ? "ok"
                  : r == MODEL_TRY_AGAIN ? "again"
                  : r == MODEL_OVERFLOW  ? "overflow"
                                         : "lasting",
                  "error", json_text_of(r < 0 ? e.msg : ""), "message",
                  message_to_json(&reply.message), "shown", drain(&play->streamed[STREAM_TEXT]),
                  "shown_reasoning", drain(&play->streamed[STREAM_REASONING]), "notice",
                  drain(&play->notices), "window", (json_int_t)model->window_tokens, "wait_ms",
                  (json_int_t)reply.retry_after_ms, "usage", (json_int_t)reply.prompt_tokens,
                  (json_int_t)reply.usage.cached_tokens, (json_int_t)reply.usage.response_tokens);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    if (r == 0) {
        go_on(play, &reply.message);
    }
    message_drop(&reply.message);
}

int main(int argc, char *argv[]) {
    SCOPED(flags) struct flags flags = {0};
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    SCOPED(json) json_t *job = json_loadf(stdin, 0, NULL);
    struct play play = {.streamed = {BUF_INIT(MIB), BUF_INIT(MIB)}, .notices = BUF_INIT(MIB)};
    struct notifier notifier = {on_notice, &play};
    struct model *model;
    struct err e;

    if (flags_parse(argv + (argc > 0), "", &flags, &e) < 0 ||
        flags_apply(&flags, &settings, &e) < 0 ||
        client_open(&settings, &notifier, NULL, &model, &e) < 0) {
        fprintf(stderr, "%s\n", e.msg);
        return 1;
    }
    buf_clear(&play.notices);
    for (size_t i = 0; i < json_array_size(json_object_get(job, "messages")); i++) {
        add(&play, json_incref(json_array_get(json_object_get(job, "messages"), i)));
    }
    for (uint64_t i = 0; i < json_get_count(job, "requests"); i++) {
        ask(&play, model, job);
    }
    while (play.count > 0) {
        message_drop(&play.messages[--play.count]);
    }
    free(play.messages);
    model->free(model);
    return 0;
}
