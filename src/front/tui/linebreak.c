#include "front/tui/linebreak.h"

#include "front/tui/width.h"

#define NEVER_FIRST "、。，．：；！？）］｝〉》」』】〕…ー々っゃゅょッャュョ・”’,.:;!?)]}"
#define NEVER_LAST "（［｛〈《「『【〔“‘([{"

static bool is_among(const char *characters, struct span cluster) {
    return memmem(characters, strlen(characters), cluster.ptr, cluster.len) != NULL;
}

struct span linebreak_next(struct span *text, size_t columns) {
    struct span rest = *text, last = span_of(" "), cluster;
    size_t used = 0, last_width = 0, fitting = 0, at_break = 0;

    while (rest.len > 0) {
        size_t width = width_next(&rest, &cluster);
        bool is_beside_wide = width > 1 || last_width > 1;

        if (!span_is(last, " ") &&
            (span_is(cluster, " ") ||
             (is_beside_wide && !is_among(NEVER_FIRST, cluster) && !is_among(NEVER_LAST, last)))) {
            at_break = fitting;
        }
        used += width;
        if (used > columns && fitting > 0) {
            break;
        }
        fitting += cluster.len;
        last = cluster;
        last_width = width;
    }
    struct span row = span_shift(text, fitting < text->len && at_break > 0 ? at_break : fitting);
    while (span_skip(text, " ")) {
    }
    return row;
}
