#include "model/attempt.h"

#include "model/sse.h"

void attempt_drop(struct attempt *attempt) {
    assembly_drop(&attempt->assembly);
    buf_drop(&attempt->refusal);
}

static int refused(struct attempt *attempt, struct span body, struct err *e) {
    struct http_response *response = &attempt->response;

    buf_add(&attempt->refusal, span_head(body, buf_room(&attempt->refusal)));
    if (response->retry_after_ms == 0) {
        response->retry_after_ms = refusal_wait_ms(buf_text(&attempt->refusal));
    }
    return refusal_explain(attempt->server, attempt->post.url, response->status, body, e);
}

static enum reading read_value(struct attempt *attempt, const json_t *value) {
    const json_t *error = json_object_get(value, "error");

    if ((error && !json_is_null(error)) || json_is_array(value)) {
        return READING_ERROR;
    }
    return attempt->server->provider->read(&attempt->assembly, value);
}

static void finish(struct assembly *assembly) {
    assembly->ending = assembly->ending == ENDING_NONE ? ENDING_WHOLE : assembly->ending;
}

/* Returns 1 at the end of the reply. */
static int take_event(struct attempt *attempt, const struct sse_event *event, struct err *e) {
    struct span data = span_trim(event->data);
    SCOPED(json) json_t *value = NULL;
    enum reading reading = READING_ERROR;

    if (data.len == 0 || span_is(event->name, "ping")) {
        return 0;
    }
    if (span_is(data, "[DONE]")) {
        reading = READING_LAST;
    } else if (span_is(event->name, "error")) {
        return refused(attempt, data, e);
    } else if (json_parse(data, &value, e) == 0) {
        reading = read_value(attempt, value);
    } else if (span_starts(data, "{") && !span_starts(data, "{\"error\"")) {
        /* Its words are the model's, and must not be read as the server's. */
        return err_set(e, MODEL_TRY_AGAIN, "%.*s sent an event that is cut off or is not JSON: %s",
                       URL_ARG(attempt->post.url), e->msg);
    }
    if (reading == READING_LAST) {
        finish(&attempt->assembly);
        return 1;
    }
    return reading == READING_ERROR ? refused(attempt, data, e)
                                    : assembly_check(&attempt->assembly, e);
}

static int take_piece(struct attempt *attempt, struct sse *sse, struct span piece, struct err *e) {
    struct sse_event event;
    int r;

    while ((r = sse_next(sse, &piece, &event)) > 0) {
        if ((r = take_event(attempt, &event, e)) != 0) {
            return r;
        }
    }
    return r < 0 ? err_set(e, r, "%.*s sent an event of more than %zu MiB",
                           URL_ARG(attempt->post.url), SSE_EVENT_MAX / MIB)
                 : 0;
}

/* For a server that did not stream: it may have refused, or have answered all at once. */
static int take_document(struct attempt *attempt, struct span body, struct err *e) {
    SCOPED(json) json_t *document = NULL;

    if (attempt->response.status != 200) {
        return refused(attempt, body, e);
    }
    switch (json_parse(body, &document, e) < 0 ? READING_FOREIGN : read_value(attempt, document)) {
    case READING_ERROR:
        return refused(attempt, body, e);
    case READING_FOREIGN:
        return err_set(
            e, -EPROTO,
            "%.*s answered, but not as a model server does. Check --base-url and --provider",
            URL_ARG(attempt->post.url));
    default:
        finish(&attempt->assembly);
        return 0;
    }
}

static int read_reply(struct attempt *attempt, struct err *e) {
    SCOPED(sse) struct sse sse = SSE_INIT;
    SCOPED(buf) struct buf document = BUF_INIT(ASSEMBLY_BYTES_MAX);
    bool is_ok = attempt->response.status == 200;
    struct span piece;
    int r;

    while ((r = http_read(attempt->http, &piece, attempt->assembly.request->cancel, e)) > 0) {
        if (!sse.is_stream && !buf_add(&document, piece)) {
            break;
        }
        if (is_ok && (r = take_piece(attempt, &sse, piece, e)) != 0) {
            return MIN(r, 0);
        }
    }
    if (r < 0 && (cancel_is_cause(r) || attempt->assembly.ending == ENDING_NONE)) {
        return r;
    }
    /* The last event counts even without its empty line. */
    if (is_ok && (r = take_piece(attempt, &sse, span_of("\n\n"), e)) != 0) {
        return MIN(r, 0);
    }
    struct span body = span_trim(buf_span(&document));
    bool is_stream = sse.is_stream || body.len == 0 || span_starts(body, ":");
    return is_ok && is_stream ? 0 : take_document(attempt, body, e);
}

int attempt_run(struct attempt *attempt, struct err *e) {
    const struct cancel *cancel = attempt->assembly.request->cancel;

    if (http_send(attempt->http, &attempt->post, &attempt->response, cancel, e) < 0) {
        return e->code;
    }
    int r = read_reply(attempt, e);
    http_finish(attempt->http);
    return r;
}
