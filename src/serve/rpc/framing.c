#include "serve/rpc/framing.h"

#include "core/utf8.h"

#define STRAY_BASE 0x10ff00U

void rpc_reader_drop(struct rpc_reader *reader) {
    buf_drop(&reader->pending);
    json_decref(reader->head);
}

static int parse_head(struct span line, json_t **out, struct err *e) {
    SCOPED(json) json_t *head = NULL;

    if (json_parse(line, &head, e) < 0) {
        return err_wrap(e, "a line is not JSON");
    }
    if (!json_is_object(head)) {
        return err_set(e, -EBADMSG, "a line is not a JSON object");
    }
    const json_t *count = json_object_get(head, "bytes");
    if (count && (!json_is_integer(count) || (uint64_t)json_integer_value(count) > RPC_BYTES_MAX)) {
        return err_set(e, -EMSGSIZE, "\"bytes\" must be from 0 to %zu; send more in pieces",
                       RPC_BYTES_MAX);
    }
    *out = json_take(&head);
    return 0;
}

/* Leaves the head NULL if more bytes are needed. */
static int read_head(struct rpc_reader *reader, struct err *e) {
    struct buf *pending = &reader->pending;

    while (!reader->head) {
        const char *start = buf_text(pending);
        const char *end = memchr(start + reader->scanned, '\n', pending->len - reader->scanned);
        struct span line = {start, end ? (size_t)(end - start) : pending->len};

        if (line.len > RPC_LINE_MAX) {
            return err_set(e, -EMSGSIZE, "a line is longer than %zu MiB; send content as raw bytes",
                           RPC_LINE_MAX / MIB);
        }
        reader->scanned = end ? 0 : line.len;
        if (!end) {
            break;
        }
        buf_consume(pending, line.len + 1);
        if (span_trim(line).len > 0 && parse_head(line, &reader->head, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int rpc_next(struct rpc_reader *reader, struct rpc_message *out, struct err *e) {
    if (read_head(reader, e) < 0) {
        return e->code;
    }
    size_t count = json_get_count(reader->head, "bytes");
    if (!reader->head || reader->pending.len < count) {
        return 0;
    }
    *out = (struct rpc_message){json_take(&reader->head), {buf_text(&reader->pending), count}};
    buf_consume(&reader->pending, count);
    return 1;
}

json_t *rpc_name_to_json(struct span name) {
    SCOPED(buf) struct buf text = BUF_INIT(4 * name.len);

    while (name.len > 0) {
        uint32_t code_point;
        size_t len = utf8_decode(name, &code_point);
        if (len > 0 && code_point < STRAY_BASE) {
            buf_add(&text, span_shift(&name, len));
        } else {
            utf8_encode(&text, STRAY_BASE + (uint8_t)*span_shift(&name, 1).ptr);
        }
    }
    return json_stringn_nocheck(buf_text(&text), text.len);
}

char *rpc_name_from_json(const json_t *value) {
    struct span text = {json_string_value(value), json_string_length(value)};
    SCOPED(buf) struct buf name = BUF_INIT(text.len);

    while (text.len > 0) {
        uint32_t code_point;
        struct span character = span_shift(&text, utf8_decode(text, &code_point));
        code_point < STRAY_BASE ? buf_add(&name, character)
                                : buf_add_char(&name, (char)(code_point - STRAY_BASE));
    }
    return text.ptr && strlen(buf_text(&name)) == name.len ? buf_take(&name) : NULL;
}
