#include "runtime/docker/events.h"

static int take_line(struct span line, void (*take)(void *, const json_t *), void *context,
                     struct err *e) {
    SCOPED(json) json_t *event = NULL;

    if (json_parse(line, &event, e) < 0) {
        return 0;
    }
    const char *failure = json_get_text(json_object_get(event, "errorDetail"), "message");
    if (*failure || *(failure = json_get_text(event, "error"))) {
        return err_set(e, -EREMOTEIO, "%.*s", SPAN_ARG(span_trim(span_of(failure))));
    }
    take(context, event);
    return 0;
}

int events_follow(struct reply *reply, void (*take)(void *context, const json_t *event),
                  void *context, struct err *e) {
    SCOPED(buf) struct buf lines = BUF_INIT(MIB);
    struct span piece;
    int r;

    while ((r = reply_read(reply, &piece, e)) > 0) {
        if (!buf_add(&lines, piece)) {
            return err_set(e, -EMSGSIZE, "the engine's answer has too long a line");
        }
        for (const char *end; (end = memchr(buf_text(&lines), '\n', lines.len));) {
            struct span line = span_head(buf_span(&lines), (size_t)(end - lines.ptr) + 1);
            buf_consume(&lines, line.len);
            if (take_line(line, take, context, e) < 0) {
                return e->code;
            }
        }
    }
    return r < 0 ? r : take_line(buf_span(&lines), take, context, e);
}
