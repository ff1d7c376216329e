#include "model/sse.h"

#include "core/utf8.h"

void sse_drop(struct sse *sse) {
    buf_drop(&sse->line);
    buf_drop(&sse->name);
    buf_drop(&sse->data);
}

static bool complete_line(struct sse *sse, struct span *in) {
    size_t len = 0;

    if (sse->after_cr && in->len > 0) {
        span_skip(in, "\n");
        sse->after_cr = false;
    }
    while (len < in->len && in->ptr[len] != '\n' && in->ptr[len] != '\r') {
        len++;
    }
    buf_add(&sse->line, span_shift(in, len));
    if (in->len == 0) {
        return false;
    }
    sse->after_cr = *span_shift(in, 1).ptr == '\r';
    return true;
}

static void take_field(struct sse *sse, struct span line) {
    struct span field;

    span_split(&line, ':', &field);
    span_skip(&line, " ");
    /* Older llama.cpp reports a failure in a field of its own making. */
    bool is_error = span_is(field, "error");
    if (is_error || span_is(field, "event")) {
        buf_clear(&sse->name);
        buf_add(&sse->name, is_error ? field : line);
    }
    if (is_error || span_is(field, "data")) {
        buf_add_text(&sse->data, sse->has_data ? "\n" : "");
        buf_add(&sse->data, line);
        sse->has_data = sse->is_stream = true;
    }
}

int sse_next(struct sse *sse, struct span *in, struct sse_event *out) {
    while (!sse->line.overflowed && !sse->data.overflowed && complete_line(sse, in)) {
        struct span line = buf_span(&sse->line);
        if (!sse->past_first_line) {
            span_skip(&line, UTF8_BOM);
            sse->past_first_line = true;
        }
        if (sse->delivered) {
            buf_clear(&sse->name);
            buf_clear(&sse->data);
            sse->has_data = sse->delivered = false;
        }
        if (line.len > 0) {
            take_field(sse, line);
        }
        sse->delivered = line.len == 0;
        buf_truncate(&sse->line, 0);
        if (sse->delivered && sse->has_data) {
            *out = (struct sse_event){buf_span(&sse->name), buf_span(&sse->data)};
            return 1;
        }
    }
    return sse->line.overflowed || sse->data.overflowed ? -EMSGSIZE : 0;
}
