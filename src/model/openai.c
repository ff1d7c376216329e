#include "model/openai.h"

#include "core/mem.h"
#include "model/assembly.h"
#include "model/overflow.h"
#include "model/refusal.h"
#include "model/server.h"
#include "model/sse.h"

#define CONNECT_TIMEOUT_MS 15000
#define IDLE_TIMEOUT_MS (30 * 60 * 1000L) /* a model on a CPU reads a long prompt in silence */
#define REQUEST_MAX (256 * MIB)

struct openai {
    struct model model;
    struct http *http;
    struct server server;
    char *url;
    double temperature;
    bool has_answered;
};

static json_t *render_call(const struct tool_call *call) {
    SCOPED(buf) struct buf arguments = BUF_INIT(REQUEST_MAX);

    json_write(&arguments, call->arguments);
    return json_pack("{s:o, s:s, s:{s:o, s:o}}", "id", json_text_of(call->id), "type", "function",
                     "function", "name", json_text_of(call->name), "arguments",
                     json_text(buf_span(&arguments)));
}

static json_t *render_message(const struct message *message) {
    static const char *const roles[] = {[ROLE_SYSTEM] = "system",
                                        [ROLE_USER] = "user",
                                        [ROLE_ASSISTANT] = "assistant",
                                        [ROLE_TOOL] = "tool"};
    json_t *calls = message->call_count > 0 ? json_array() : NULL;

    for (size_t i = 0; i < message->call_count; i++) {
        json_array_append_new(calls, render_call(&message->calls[i]));
    }
    return json_pack("{s:s, s:o, s:o*, s:o*}", "role", roles[message->role], "content",
                     json_text_of(message->text), "tool_calls", calls, "tool_call_id",
                     message->call_id ? json_text_of(message->call_id) : NULL);
}

static json_t *render_request(const struct openai *openai, const struct model_request *request) {
    json_t *messages = json_array(), *tools = json_array_size(request->tools) ? json_array() : NULL;

    for (size_t i = 0; i < request->message_count; i++) {
        json_array_append_new(messages, render_message(&request->messages[i]));
    }
    for (size_t i = 0; i < json_array_size(request->tools); i++) {
        json_array_append_new(tools, json_pack("{s:s, s:O}", "type", "function", "function",
                                               json_array_get(request->tools, i)));
    }
    return json_pack("{s:o, s:b, s:{s:b}, s:o*, s:o*, s:o}", "model",
                     json_text_of(openai->server.model), "stream", true, "stream_options",
                     "include_usage", true, "temperature",
                     openai->temperature >= 0 ? json_real(openai->temperature) : NULL, "tools",
                     tools, "messages", messages);
}

static bool is_error(const json_t *chunk) {
    const json_t *error = json_object_get(chunk, "error");
    const json_t *choice = json_array_get(json_object_get(chunk, "choices"), 0);

    return (error && !json_is_null(error)) || span_is(json_get_span(chunk, "object"), "error") ||
           span_is(json_get_span(choice, "finish_reason"), "error");
}

static int refused(struct openai *openai, long status, struct span body, struct err *e) {
    if (refusal_explain(&openai->server, openai->url, status, body, e) == MODEL_OVERFLOW) {
        SCOPED(mem) char *text = xmemdup(body.ptr, body.len);
        uint64_t limit = overflow_limit(text);
        openai->model.window_tokens = limit ? limit : openai->model.window_tokens;
    }
    return e->code;
}

/* Returns 1 at the end of the reply. */
static int take_event(struct openai *openai, struct assembly *assembly,
                      const struct sse_event *event, struct err *e) {
    struct span data = span_trim(event->data);
    SCOPED(json) json_t *chunk = NULL;

    if (span_is(data, "[DONE]")) {
        assembly->finished = true;
        return 1;
    }
    if (data.len == 0 || span_is(event->name, "ping")) {
        return 0;
    }
    if (span_is(event->name, "error") || json_parse(data, &chunk, e) < 0 || is_error(chunk)) {
        return refused(openai, 200, data, e);
    }
    return assembly_add(assembly, chunk, e);
}

static int take_piece(struct openai *openai, struct assembly *assembly, struct sse *sse,
                      struct span piece, struct err *e) {
    struct sse_event event;
    int r;

    while ((r = sse_next(sse, &piece, &event)) > 0) {
        if ((r = take_event(openai, assembly, &event, e)) != 0) {
            return r;
        }
    }
    return r < 0 ? err_set(e, r, "%s sent an event of more than %zu MiB", openai->url,
                           SSE_EVENT_MAX / MIB)
                 : 0;
}

/* For a server that did not stream: it may have refused, or have answered all at once. */
static int take_document(struct openai *openai, struct assembly *assembly, long status,
                         struct span body, struct err *e) {
    SCOPED(json) json_t *document = NULL;

    bool is_json = status == 200 && json_parse(body, &document, e) == 0;
    if (is_json && !is_error(document) && json_object_get(document, "choices")) {
        assembly->finished = true;
        return assembly_add(assembly, document, e);
    }
    if (status == 200 && !is_error(document) && !json_is_array(document)) {
        return err_set(e, -EPROTO, "%s answered, but not as a model server does. Check --base-url",
                       openai->url);
    }
    return refused(openai, status, body, e);
}

static int transport_failed(const struct openai *openai, struct err *e) {
    if (cancel_is_cause(e->code)) {
        return e->code;
    }
    /* A server that has worked is probably restarting. One that never has is probably not there. */
    if (e->code == -ECONNRESET || (e->code == -EHOSTUNREACH && openai->has_answered)) {
        return err_set(e, MODEL_TRY_AGAIN, "lost the connection to %s: %s", openai->url, e->msg);
    }
    return server_unreachable(&openai->server, e);
}

static int read_reply(struct openai *openai, struct assembly *assembly, long status,
                      struct err *e) {
    SCOPED(sse) struct sse sse = SSE_INIT;
    SCOPED(buf) struct buf document = BUF_INIT(ASSEMBLY_BYTES_MAX);
    bool streams = false;
    struct span piece;
    int r;

    while ((r = http_read(openai->http, &piece, assembly->request->cancel, e)) > 0) {
        if (!streams && !buf_add(&document, piece)) {
            break;
        }
        if (status == 200 && (r = take_piece(openai, assembly, &sse, piece, e)) != 0) {
            return MIN(r, 0);
        }
        streams |= sse.has_data;
    }
    if (r < 0 && (cancel_is_cause(r) || !assembly->finished)) {
        return transport_failed(openai, e);
    }
    /* The last event counts even without its empty line. */
    if (status == 200 && (r = take_piece(openai, assembly, &sse, span_of("\n\n"), e)) != 0) {
        return MIN(r, 0);
    }
    struct span body = span_trim(buf_span(&document));
    bool is_stream = streams || sse.has_data || body.len == 0 || span_starts(body, ":");
    return status == 200 && is_stream ? 0 : take_document(openai, assembly, status, body, e);
}

static int openai_complete(struct model *model, const struct model_request *request,
                           struct model_reply *reply, struct err *e) {
    struct openai *openai = (struct openai *)model;
    SCOPED(assembly) struct assembly assembly = ASSEMBLY_INIT(request);
    SCOPED(buf) struct buf body = BUF_INIT(REQUEST_MAX);
    SCOPED(json) json_t *rendered = render_request(openai, request);
    struct http_response response;

    if (!json_write(&body, rendered)) {
        return err_set(e, -E2BIG, "the conversation is larger than %zu MiB", REQUEST_MAX / MIB);
    }
    struct http_request post = {openai->url, openai->server.key, buf_span(&body),
                                CONNECT_TIMEOUT_MS, IDLE_TIMEOUT_MS};
    if (http_send(openai->http, &post, &response, request->cancel, e) < 0) {
        return transport_failed(openai, e);
    }
    openai->has_answered = true;
    reply->retry_after_ms = response.retry_after_ms;
    int r = read_reply(openai, &assembly, response.status, e);
    http_finish(openai->http);
    reply->prompt_tokens = assembly.usage.request_tokens;
    reply->usage.requests++;
    reply->usage.request_tokens += assembly.usage.request_tokens;
    reply->usage.response_tokens += assembly.usage.response_tokens;
    return r < 0 ? r : assembly_finish(&assembly, &reply->message, e);
}

static void openai_free(struct model *model) {
    struct openai *openai = (struct openai *)model;

    http_free(openai->http);
    server_drop(&openai->server);
    free(openai->url);
    free(openai);
}

int openai_open(const struct settings *settings, const struct notifier *notifier,
                const struct cancel *cancel, struct model **out, struct err *e) {
    struct openai *openai = xcalloc(1, sizeof *openai);
    const struct proxies *proxies = &settings->proxies;
    struct http_route route = {proxies->http.url, proxies->https.url, proxies->bypass,
                               settings->ca_file};

    if (http_new(&route, &openai->http, e) < 0 ||
        server_choose(settings, openai->http, notifier, cancel, &openai->server, e) < 0) {
        openai_free(&openai->model);
        return e->code;
    }
    openai->model = (struct model){openai->server.model, openai_complete, openai_free,
                                   settings->context_tokens};
    openai->url = server_url(&openai->server, "/chat/completions");
    openai->temperature = settings->temperature;
    *out = &openai->model;
    return 0;
}
