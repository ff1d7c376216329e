#include "front/tui/linebreak.h"

#include "core/utf8.h"
#include "front/tui/width.h"

#define NEVER_FIRST "、。，．：；！？）］｝〉》」』】〕…ー々っゃゅょッャュョ・”’,.:;!?)]}"
#define NEVER_LAST "（［｛〈《「『【〔“‘([{"

/* Characters of no width must not make a row endless. */
#define ROW_BYTES_MAX(columns) (16 * (columns) + 64)

static bool is_among(const char *characters, struct span cluster) {
    return memmem(characters, strlen(characters), cluster.ptr, cluster.len) != NULL;
}

/* The length of the first row. */
static size_t measure(struct span text, size_t columns, bool *is_settled) {
    struct span rest = utf8_head(text, ROW_BYTES_MAX(columns)), last = span_of(" "), cluster;
    size_t used = 0, last_width = 0, fitting = 0, at_break = 0;

    *is_settled = rest.len < text.len;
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
            *is_settled |= rest.len > 0;
            break;
        }
        fitting += cluster.len;
        last = cluster;
        last_width = width;
    }
    return fitting < text.len && at_break > 0 ? at_break : fitting;
}

struct span linebreak_next(struct span *text, size_t columns) {
    struct span row = span_shift(text, measure(*text, columns, &(bool){false}));

    while (span_skip(text, " ")) {
    }
    return row;
}

bool linebreak_is_settled(struct span text, size_t columns) {
    bool is_settled = false;

    if (text.len > columns) {
        measure(text, columns, &is_settled);
    }
    return is_settled;
}
