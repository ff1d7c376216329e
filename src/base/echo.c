#include "base/echo.h"

#include "base/text.h"
#include "core/utf8.h"

#define LINE_BYTES KIB
#define TAIL_BYTES 600

struct echo echo_begin(const struct notifier *notifier) {
    return (struct echo){notifier, .line = BUF_INIT(LINE_BYTES), .tail = BUF_INIT(8 * LINE_BYTES)};
}

void echo_drop(struct echo *echo) {
    buf_drop(&echo->line);
    buf_drop(&echo->tail);
}

static void tell_line(struct echo *echo) {
    SCOPED(buf) struct buf plain = BUF_INIT(4 * LINE_BYTES);
    struct buf *tail = &echo->tail;

    text_add_plain(&plain, buf_span(&echo->line));
    buf_clear(&echo->line);
    if (echo->is_noise && echo->is_noise(buf_span(&plain))) {
        return;
    }
    notify(echo->notifier, NOTICE_OUTPUT, "%s", buf_text(&plain));
    buf_printf(tail, "\n%s", buf_text(&plain));
    buf_consume(tail, tail->len - utf8_tail(buf_span(tail), TAIL_BYTES).len);
}

void echo_feed(struct echo *echo, struct span bytes) {
    struct buf *line = &echo->line;

    for (size_t i = 0; i < bytes.len; i++) {
        char c = bytes.ptr[i];
        bool starts_character = ((unsigned char)c & 0xc0) != 0x80;

        if (c == '\n' || buf_room(line) <= (starts_character ? 4 : 0)) {
            tell_line(echo);
        }
        if (c != '\n' && c != '\r') {
            buf_truncate(line, echo->has_returned ? 0 : line->len);
            buf_add_char(line, (char)(c ? c : ' '));
        }
        echo->has_returned = c == '\r';
    }
}

struct span echo_end(struct echo *echo) {
    if (echo->line.len > 0) {
        tell_line(echo);
    }
    return span_trim(buf_span(&echo->tail));
}
