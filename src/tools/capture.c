#include "tools/capture.h"

#include <inttypes.h>

#include "base/text.h"
#include "core/utf8.h"

/* A cut moves this far at most to fall between two lines. */
#define LINE_SLACK 256

void capture_drop(struct capture *capture) {
    buf_drop(&capture->head);
    buf_drop(&capture->tail);
}

void capture_add(struct capture *capture, struct span bytes) {
    struct buf *tail = &capture->tail;

    capture->total += bytes.len;
    buf_add(&capture->head, span_shift(&bytes, buf_room(&capture->head)));
    bytes = span_after(bytes, bytes.len - MIN(bytes.len, tail->max));
    buf_consume(tail, bytes.len - MIN(bytes.len, buf_room(tail)));
    buf_add(tail, bytes);
}

static struct span trim_head(struct span head) {
    struct span end = span_after(head, head.len - MIN(head.len, LINE_SLACK));
    const char *newline = memrchr(end.ptr, '\n', end.len);

    head.len = newline ? (size_t)(newline + 1 - head.ptr) : head.len - utf8_unfinished(head);
    return head;
}

static struct span trim_tail(struct span tail) {
    const char *newline = memchr(tail.ptr, '\n', MIN(tail.len, LINE_SLACK));

    return newline ? span_after(tail, (size_t)(newline + 1 - tail.ptr))
                   : utf8_tail(tail, tail.len - 1);
}

/* Repair makes three bytes of each that is not text. */
static bool swells(const struct capture *capture) {
    size_t room = capture->head.max + capture->tail.max;
    SCOPED(buf) struct buf repaired = BUF_INIT(room + room / 4 + LINE_SLACK);

    utf8_repair(&repaired, buf_span(&capture->head));
    utf8_repair(&repaired, buf_span(&capture->tail));
    return repaired.overflowed;
}

void capture_render(const struct capture *capture, const char *advice, struct buf *out) {
    SCOPED(buf) struct buf joined = BUF_INIT(capture->head.max + capture->tail.max + 8 * KIB);
    SCOPED(buf) struct buf plain = BUF_INIT(joined.max);
    struct span head = buf_span(&capture->head), tail = buf_span(&capture->tail);

    if (swells(capture)) {
        head = span_head(head, capture->head.max / 3);
        tail = utf8_tail(tail, capture->tail.max / 3);
    }
    if (head.len + tail.len == capture->total) {
        buf_add(&joined, head);
    } else {
        head = trim_head(head);
        tail = trim_tail(tail);
        buf_add(&joined, head);
        buf_printf(&joined, "%s[%" PRIu64 " bytes left out%s]\n",
                   head.len == 0 || span_ends(head, "\n") ? "" : "\n",
                   capture->total - head.len - tail.len, advice);
    }
    buf_add(&joined, tail);
    text_add_plain(&plain, buf_span(&joined));
    utf8_repair(out, buf_span(&plain));
}
