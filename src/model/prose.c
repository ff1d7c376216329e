#include "model/prose.h"

#define FENCE_MIN 3

static size_t run_of(struct span text, char c) {
    size_t len = 0;

    while (len < text.len && text.ptr[len] == c) {
        len++;
    }
    return len;
}

/* Whether all of the line that comes next is quoted. Takes note of a fence. */
static bool starts_quoted_line(struct prose *prose) {
    struct span line = span_after(prose->rest, run_of(prose->rest, ' '));
    struct span fence = span_head(line, MAX(run_of(line, '`'), run_of(line, '~')));

    if (prose->fence.len > 0) {
        if (span_equal(span_head(fence, prose->fence.len), prose->fence)) {
            prose->fence.len = 0;
        }
        return true;
    }
    if (fence.len >= FENCE_MIN) {
        prose->fence = fence;
    }
    return fence.len >= FENCE_MIN || span_starts(line, ">");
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
