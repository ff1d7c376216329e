#include "base/jsonrpc.h"

#include "core/utf8.h"

/* Three bytes of text can take a hundred as a tree. */
static bool has_too_many_values(struct span line) {
    bool in_string = false;
    size_t values = 0;

    for (size_t i = 0; line.len > JSONRPC_VALUES_MAX && i < line.len; i++) {
        char c = line.ptr[i];
        i += in_string && c == '\\';
        in_string ^= c == '"';
        values += !in_string && (c == ',' || c == '[' || c == '{');
    }
    return values > JSONRPC_VALUES_MAX;
}

static struct jsonrpc_message classify(struct span line) {
    struct jsonrpc_message message = {JSONRPC_NOT_JSON, line};

    if (json_parse(line, &message.whole, &(struct err){0}) < 0) {
        return message;
    }
    json_t *error = json_object_get(message.whole, "error");
    message.id = json_object_get(message.whole, "id");
    message.method = json_string_value(json_object_get(message.whole, "method"));
    if (message.method) {
        message.kind = message.id ? JSONRPC_REQUEST : JSONRPC_NOTIFICATION;
        message.body = json_object_get(message.whole, "params");
    } else if (json_is_object(error)) {
        message.kind = JSONRPC_ERROR;
        message.body = error;
    } else {
        message.body = json_object_get(message.whole, "result");
        message.kind = message.id && message.body ? JSONRPC_RESULT : JSONRPC_NOT_MESSAGE;
    }
    return message;
}

/* As jsonrpc_next(), but a line that is skipped comes out blank. */
static int next_line(struct jsonrpc_reader *reader, struct span *out, struct err *e) {
    struct span all = buf_span(&reader->pending), fresh = span_after(all, reader->scanned);
    const char *newline = memchr(fresh.ptr, '\n', fresh.len);
    size_t len = newline ? (size_t)(newline - all.ptr) : all.len;
    bool was_skipping = reader->is_skipping;
    bool is_too_long = len > reader->line_max || reader->pending.overflowed;

    reader->is_skipping = !newline && (was_skipping || is_too_long);
    reader->scanned = newline || reader->is_skipping ? 0 : len;
    buf_consume(&reader->pending, len - reader->scanned + (newline != NULL));
    if (is_too_long && !was_skipping) {
        return err_set(e, -EMSGSIZE, "a message is over the limit of %zu %s",
                       LIMIT_ARG(reader->line_max));
    }
    *out = span_head(all, was_skipping ? 0 : len);
    return newline != NULL;
}

int jsonrpc_next(struct jsonrpc_reader *reader, struct jsonrpc_message *out, struct err *e) {
    struct span line = {0};

    while (line.len == 0) {
        int r = next_line(reader, &line, e);
        if (r <= 0) {
            return r;
        }
        span_skip(&line, UTF8_BOM);
        line = span_trim(line);
    }
    if (has_too_many_values(line)) {
        return err_set(e, -EMSGSIZE, "a message holds over %d values", JSONRPC_VALUES_MAX);
    }
    *out = classify(line);
    return 1;
}

json_t *jsonrpc_request(json_int_t id, const char *method, json_t *params) {
    return json_pack("{s:s, s:I, s:s, s:o*}", "jsonrpc", "2.0", "id", id, "method", method,
                     "params", params);
}

json_t *jsonrpc_notification(const char *method, json_t *params) {
    return json_pack("{s:s, s:s, s:o*}", "jsonrpc", "2.0", "method", method, "params", params);
}

json_t *jsonrpc_result(json_t *id, json_t *result) {
    return json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", id, "result", result);
}

json_t *jsonrpc_error(json_t *id, int code, const char *text) {
    return json_pack("{s:s, s:O?, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_text_of(text));
}

bool jsonrpc_write(struct buf *out, json_t *message) {
    SCOPED(buf) struct buf line = BUF_INIT(buf_room(out));
    bool fits = json_write(&line, message) && buf_add_char(&line, '\n');

    json_decref(message);
    return fits && buf_add(out, buf_span(&line));
}
