#include "base/jsonrpc.h"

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

int jsonrpc_next(struct jsonrpc_reader *reader, struct jsonrpc_message *out, struct err *e) {
    struct span line = {0};

    while (line.len == 0) {
        struct span all = buf_span(&reader->pending), fresh = span_after(all, reader->scanned);
        const char *newline = memchr(fresh.ptr, '\n', fresh.len);

        reader->scanned = newline ? (size_t)(newline - all.ptr) : all.len;
        if (reader->scanned > reader->line_max || reader->pending.overflowed) {
            return err_set(e, -EMSGSIZE, "a message is over the limit of %zu KiB",
                           reader->line_max / KIB);
        }
        if (!newline) {
            return 0;
        }
        line = span_trim(span_head(all, reader->scanned));
        buf_consume(&reader->pending, reader->scanned + 1);
        reader->scanned = 0;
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
