#include "model/prose.h"

#include <ctype.h>

#define FENCE_MIN 3

static size_t run_of(struct span text, char c) {
    size_t len = 0;

    while (len < text.len && text.ptr[len] == c) {
        len++;
    }
    return len;
}

/* Without its indentation and the marks of a list. */
static struct span content_of(struct span line) {
    for (;;) {
        struct span rest = line = span_trim(line);
        while (rest.len > 0 && isdigit((unsigned char)*rest.ptr)) {
            span_shift(&rest, 1);
        }
        const char *marks = rest.len < line.len ? ".)" : "-*+";
        if (rest.len < 2 || !*rest.ptr || !strchr(marks, *rest.ptr) || rest.ptr[1] != ' ') {
            return line;
        }
        line = span_after(rest, 2);
    }
}

/* Whether all of the line that comes next is quoted. Takes note of a fence. */
static bool starts_quoted_line(struct prose *prose) {
    struct span rest = prose->rest, whole;

    span_split(&rest, '\n', &whole);
    struct span line = prose->fence.len > 0 ? span_trim(whole) : content_of(whole);
    struct span fence = span_shift(&line, MAX(run_of(line, '`'), run_of(line, '~')));

    if (prose->fence.len > 0) {
        if (line.len == 0 && span_equal(span_head(fence, prose->fence.len), prose->fence)) {
            prose->fence.len = 0;
        }
        return true;
    }
    /* With more backticks on its line, it opens inline code. */
    if (fence.len >= FENCE_MIN && (*fence.ptr == '~' || !memchr(line.ptr, '`', line.len))) {
        prose->fence = fence;
        return true;
    }
    return fence.len == 0 && span_starts(line, ">");
}

bool prose_next_tag(struct prose *prose, struct span *tag) {
    while (prose->rest.len > 0) {
        if (!prose->is_mid_line && starts_quoted_line(prose)) {
            span_split(&prose->rest, '\n', &(struct span){0});
            continue;
        }
        struct span here = prose->rest;
        size_t ticks = run_of(here, '`');
        span_shift(&prose->rest, MAX(ticks, 1));
        prose->is_mid_line = *here.ptr != '\n';
        if (!prose->is_mid_line || ticks == prose->ticks) {
            prose->ticks = 0;
        } else if (prose->ticks == 0) {
            prose->ticks = ticks;
        }
        if (*here.ptr == '<' && prose->ticks == 0) {
            *tag = here;
            return true;
        }
    }
    return false;
}
