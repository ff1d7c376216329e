/*
 * model.c - what a model's server sends. This file stands in for base/http.c.
 */
#include "fuzz.h"

#include "core/utf8.h"
#include "model/attempt.h"
#include "model/draft.h"
#include "model/overflow.h"
#include "model/sse.h"

#define KEY "a-key-that-no-message-may-show"
#define TOOLS                                                                               \
    "[{\"name\":\"bash\",\"description\":\"\",\"parameters\":{\"properties\":{\"command\":" \
    "{\"type\":\"string\"},\"wait\":{\"type\":\"boolean\"}}}}]"

/* Writes each event as a server would. */
static void play_events(struct pieces *pieces, struct buf *story) {
    SCOPED(sse) struct sse sse = SSE_INIT;
    struct sse_event event;

    for (struct span piece; pieces_next(pieces, &piece);) {
        while (sse_next(&sse, &piece, &event) > 0) {
            buf_add_text(story, "event: ");
            buf_add(story, event.name);
            buf_add_text(story, "\ndata: ");
            for (const char *c = event.data.ptr; c < event.data.ptr + event.data.len; c++) {
                buf_add(story, *c == '\n' ? span_of("\ndata: ") : (struct span){c, 1});
            }
            buf_add_text(story, "\n\n");
        }
        CHECK(piece.len == 0);
    }
}

void fuzz_sse(struct span input) {
    SCOPED(buf) struct buf once = ROOMY_BUF;
    SCOPED(buf) struct buf twice = ROOMY_BUF;

    check_any_split(input, play_events);
    play_whole(input, play_events, &once);
    play_whole(buf_span(&once), play_events, &twice);
    CHECK_SAME(buf_span(&once), buf_span(&twice));
}

struct http {
    struct pieces *pieces;
};

/* The status is 200, unless the input starts with another and a space. */
int http_send(struct http *http, const struct http_request *request __attribute__((unused)),
              struct http_response *out, const struct cancel *cancel __attribute__((unused)),
              struct err *e __attribute__((unused))) {
    struct span *rest = &http->pieces->rest;
    uint64_t status;

    out->status = 200;
    if (span_number(span_head(*rest, 3), 10, &status) && span_starts(span_after(*rest, 3), " ")) {
        span_shift(rest, 4);
        out->status = (long)status;
    }
    return 0;
}

int http_read(struct http *http, struct span *out,
              const struct cancel *cancel __attribute__((unused)),
              struct err *e __attribute__((unused))) {
    return pieces_next(http->pieces, out);
}

void http_finish(struct http *http __attribute__((unused))) {
}

static void on_stream(void *story, enum stream_part part, struct span text) {
    CHECK(utf8_valid(text) || memchr(text.ptr, '\0', text.len));
    buf_printf(story, "%d:", part);
    buf_add(story, text);
}

/* Whatever enters the history must come back from the store, and leave later requests readable. */
static void check_message(const struct message *message, const json_t *tools, struct buf *story) {
    SCOPED(json) json_t *stored = message_to_json(message);
    SCOPED(json) json_t *loaded = NULL;
    SCOPED(buf) struct buf text = ROOMY_BUF;
    struct message history[] = {{ROLE_USER, "Go."}, {0}, {ROLE_USER, "Go on."}};
    struct model_request request = {history, COUNT(history), tools};
    struct dialect dialect = {"model", "here", .temperature = -1};
    struct err e;

    CHECK(utf8_valid(span_of(message->text)) && message->call_count <= ASSEMBLY_CALLS_MAX);
    for (size_t i = 0; i < message->call_count; i++) {
        const struct tool_call *call = &message->calls[i];
        CHECK(json_is_object(call->arguments) && *call->name);
        CHECK(!call->flaw || json_object_size(call->arguments) == 0);
    }
    CHECK(json_write(&text, stored) && json_parse(buf_span(&text), &loaded, &e) == 0);
    CHECK(message_from_json(loaded, &history[1], &e) == 0);
    CHECK(history[1].call_count == message->call_count);
    CHECK_SAME(span_of(history[1].text), span_of(message->text));
    buf_add(story, buf_span(&text));

    json_object_set_new(history[1].echo, "server", json_string(dialect.server));
    for (const struct provider *const *provider = providers; *provider; provider++) {
        SCOPED(draft) struct draft draft = DRAFT_INIT;
        CHECK(draft_write(&draft, *provider, &dialect, &request, 1000));
        SCOPED(json)
        json_t *body = json_loadb(draft.body.ptr, draft.body.len, JSON_ALLOW_NUL, NULL);
        CHECK(json_array_size(json_object_get(body, "messages")) > 0);
    }
    message_drop(&history[1]);
}

static void play_reply(const struct provider *provider, struct pieces *pieces, struct buf *story) {
    static json_t *tools;
    struct server server = {provider, .key = KEY};
    struct http http = {pieces};
    struct message message;
    struct err e;
    uint64_t room = 0;

    tools = tools ? tools : json_loads(TOOLS, 0, NULL);
    struct model_request request = {.tools = tools, .stream = on_stream, .context = story};
    SCOPED(attempt)
    struct attempt attempt = {&server,
                              &http,
                              {"http://model.test/"},
                              ASSEMBLY_INIT(&request),
                              .refusal = BUF_INIT(REFUSAL_MAX)};

    if (attempt_run(&attempt, &e) == 0 && assembly_finish(&attempt.assembly, &message, &e) == 0) {
        check_message(&message, tools, story);
        message_drop(&message);
        return;
    }
    const char *refusal = buf_text(&attempt.refusal);
    CHECK(e.code < 0 && !strstr(e.msg, KEY) && attempt.response.retry_after_ms >= 0);
    buf_printf(story, "%d %s %ju %d", e.code, e.msg, (uintmax_t)overflow_limit(refusal),
               overflow_blames_cap(refusal, &room));
}

static void play_openai(struct pieces *pieces, struct buf *story) {
    play_reply(&provider_openai, pieces, story);
}

static void play_anthropic(struct pieces *pieces, struct buf *story) {
    play_reply(&provider_anthropic, pieces, story);
}

void fuzz_openai(struct span input) {
    check_any_split(input, play_openai);
}

void fuzz_anthropic(struct span input) {
    check_any_split(input, play_anthropic);
}
