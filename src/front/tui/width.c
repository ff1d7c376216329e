#include "front/tui/width.h"

#include <utf8proc.h>

#include "base/library.h"
#include "core/utf8.h"

#define JOINER 0x200d
#define EMOJI_SELECTOR 0xfe0f

#define FUNCTIONS(X) X(utf8proc_category) X(utf8proc_charwidth) X(utf8proc_grapheme_break_stateful)

static struct { FUNCTIONS(LIBRARY_MEMBER) } unicode;

/* The two sonames differ only in a struct that we never see. */
static void load(struct err *failure) {
#define SYMBOL(name) LIBRARY_SYMBOL(unicode, name)
    static const struct library_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    struct err newer;

    if (library_load("libutf8proc.so.3", "libutf8proc3", symbols, COUNT(symbols), &newer) < 0) {
        library_load("libutf8proc.so.2", "libutf8proc2", symbols, COUNT(symbols), failure);
    }
}

static bool has_library(void) {
    static struct library_once once = LIBRARY_ONCE_INIT;
    struct err ignored;

    return library_once(&once, load, &ignored) == 0;
}

/* By whole blocks: for code points that are newer than the library, and for all without it. */
static size_t guess_columns(uint32_t c) {
    static const struct {
        uint32_t first, last;
        size_t columns;
    } blocks[] = {
        {0x300, 0x36f, 0},     {0x1100, 0x115f, 2},   {0x200b, 0x200f, 0}, {0x20d0, 0x20ff, 0},
        {0x2e80, 0xa4cf, 2},   {0xac00, 0xd7a3, 2},   {0xf900, 0xfaff, 2}, {0xfe00, 0xfe0f, 0},
        {0xfe30, 0xfe6f, 2},   {0xff01, 0xff60, 2},   {0xffe0, 0xffe6, 2}, {0x1f300, 0x1faff, 2},
        {0x20000, 0x3fffd, 2}, {0xe0000, 0xe0fff, 0},
    };

    for (size_t i = 0; i < COUNT(blocks); i++) {
        if (c >= blocks[i].first && c <= blocks[i].last) {
            return blocks[i].columns;
        }
    }
    return 1;
}

static bool is_skin_tone(uint32_t c) {
    return c >= 0x1f3fb && c <= 0x1f3ff;
}

static bool is_flag_letter(uint32_t c) {
    return c >= 0x1f1e6 && c <= 0x1f1ff;
}

/* Where utf8proc and wcwidth() disagree, terminals follow wcwidth(). */
static size_t columns_of(uint32_t c, bool is_known) {
    bool is_jamo_tail = (c >= 0x1160 && c <= 0x11ff) || (c >= 0xd7b0 && c <= 0xd7ff);

    if (is_jamo_tail) {
        return 0;
    }
    if (is_flag_letter(c)) {
        return 1;
    }
    switch (is_known ? unicode.utf8proc_category((int32_t)c) : UTF8PROC_CATEGORY_CN) {
    case UTF8PROC_CATEGORY_CN:
        return guess_columns(c);
    case UTF8PROC_CATEGORY_MC:
        return 1;
    default:
        return (size_t)unicode.utf8proc_charwidth((int32_t)c);
    }
}

/* Whether `c` could be drawn as an emoji: a symbol, or the face of a keycap. */
static bool is_pictorial(uint32_t c) {
    return (c >= 0x203c && c <= 0x3299) || (c >= 0x1f000 && c <= 0x1faff) || c == 0xa9 ||
           c == 0xae || c == '#' || c == '*' || (c >= '0' && c <= '9');
}

static bool guess_break(uint32_t before, uint32_t c) {
    return guess_columns(c) > 0 && !is_skin_tone(c) && !(before == JOINER && is_pictorial(c));
}

static size_t measure_cluster(struct span text, size_t *len) {
    bool is_known = has_library();
    uint32_t first = 0;
    uint32_t c = 0;
    int32_t state = 0;

    *len = utf8_decode(text, &first);
    if (*len == 0) {
        *len = 1;
        return 1;
    }
    size_t columns = columns_of(first, is_known);
    for (uint32_t before = first;; before = c) {
        size_t size = utf8_decode(span_after(text, *len), &c);
        if (size == 0 || *len + size > WIDTH_CLUSTER_BYTES ||
            (is_known
                 ? unicode.utf8proc_grapheme_break_stateful((int32_t)before, (int32_t)c, &state)
                 : guess_break(before, c))) {
            return columns;
        }
        size_t more = columns_of(c, is_known);
        if (is_pictorial(first) && (c == EMOJI_SELECTOR || (first > 0x7f && more > 0))) {
            columns = 2;
        } else if (columns + more > WIDTH_CLUSTER_COLUMNS) {
            return columns;
        } else {
            columns += more;
        }
        *len += size;
    }
}

size_t width_next(struct span *text, struct span *cluster) {
    const unsigned char *bytes = (const unsigned char *)text->ptr;
    bool is_ascii = bytes[0] < 0x80 && (text->len == 1 || bytes[1] < 0x80);
    size_t len = 1;
    size_t columns = is_ascii ? 1 : measure_cluster(*text, &len);

    *cluster = span_shift(text, len);
    return columns;
}

size_t width_of(struct span text) {
    size_t columns = 0;

    for (struct span cluster; text.len > 0;) {
        columns += width_next(&text, &cluster);
    }
    return columns;
}

struct span width_head(struct span text, size_t columns) {
    size_t len = 0;

    for (struct span rest = text, cluster; rest.len > 0; len += cluster.len) {
        size_t more = width_next(&rest, &cluster);
        if (more > columns) {
            break;
        }
        columns -= more;
    }
    return span_head(text, len);
}
