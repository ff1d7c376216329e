#include "model/think.h"

#include <ctype.h>

#include "model/prose.h"

#define OPENING "<think>"
#define CLOSING "</think>"

void think_drop(struct think *think) {
    buf_drop(&think->held);
}

static struct span after_blanks(struct span text) {
    while (text.len > 0 && isspace((unsigned char)*text.ptr)) {
        span_shift(&text, 1);
    }
    return text;
}

static bool could_become(struct span text, const char *tag) {
    return span_equal(text, span_head(span_of(tag), text.len));
}

/* How much of `text` is certainly not the closing tag. */
static size_t thinking_len(struct span text) {
    size_t len = 0;

    while (!could_become(span_head(span_after(text, len), strlen(CLOSING)), CLOSING)) {
        len++;
    }
    return len;
}

void think_split(struct think *think, struct span text,
                 void (*emit)(void *context, enum stream_part part, struct span text),
                 void *context) {
    buf_add(&think->held, text);
    struct span rest = buf_span(&think->held);

    if (think->place == THINK_BEFORE) {
        struct span start = after_blanks(span_after(rest, think->blank_len));
        think->blank_len = rest.len - start.len;
        if (span_skip(&start, OPENING)) {
            think->place = THINK_INSIDE;
            rest = start;
        } else if (!could_become(start, OPENING)) {
            think->place = THINK_AFTER;
        }
    }
    if (think->place == THINK_INSIDE) {
        emit(context, STREAM_REASONING, span_shift(&rest, thinking_len(rest)));
        think->place = span_skip(&rest, CLOSING) ? THINK_JUST_AFTER : THINK_INSIDE;
    }
    if (think->place == THINK_JUST_AFTER && (rest = after_blanks(rest)).len > 0) {
        think->place = THINK_AFTER;
    }
    if (think->place == THINK_AFTER) {
        emit(context, STREAM_TEXT, span_shift(&rest, rest.len));
    }
    buf_consume(&think->held, think->held.len - rest.len);
}

void think_flush(struct think *think,
                 void (*emit)(void *context, enum stream_part part, struct span text),
                 void *context) {
    emit(context, think->place == THINK_INSIDE ? STREAM_REASONING : STREAM_TEXT,
         buf_span(&think->held));
    buf_clear(&think->held);
}

bool think_take_unopened(struct span *text, struct span *thinking) {
    struct prose prose = {*text};
    struct span tag;

    while (prose_next_tag(&prose, &tag) && !span_starts(tag, OPENING)) {
        struct span before = span_head(*text, text->len - tag.len);
        bool is_mention = before.len > 0 && strchr(" \"'(", before.ptr[before.len - 1]);
        if (!is_mention && span_skip(&tag, CLOSING)) {
            *thinking = before;
            *text = after_blanks(tag);
            return true;
        }
    }
    return false;
}
