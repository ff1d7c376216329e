#include "fs/fuzzy.h"

#include <ctype.h>

#define FIELD_MAX ((size_t)UINT16_MAX)

enum fit {
    FIT_GOES_ON,
    FIT_NAME_STARTS,
    FIT_NAME_HOLDS,
    FIT_PATH_HOLDS,
    FIT_NAME_SCATTERED,
    FIT_PATH_SCATTERED,
    FIT_NONE,
};

static bool is_alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static bool starts(struct span text, struct span typed) {
    return text.len >= typed.len && strncasecmp(text.ptr, typed.ptr, typed.len) == 0;
}

static bool holds(struct span text, struct span typed) {
    while (text.len > typed.len && !starts(text, typed)) {
        span_shift(&text, 1);
    }
    return starts(text, typed);
}

/* From the end, where the name is. `gaps` counts the breaks between the letters. */
static bool holds_scattered(struct span text, struct span typed, size_t *gaps) {
    bool was_hit = false;

    *gaps = 0;
    while (typed.len > 0 && text.len > 0) {
        bool is_hit = is_alike(text.ptr[--text.len], typed.ptr[typed.len - 1]);
        typed.len -= is_hit;
        *gaps += was_hit && !is_hit;
        was_hit = is_hit;
    }
    return typed.len == 0;
}

static struct span name_of(struct span path) {
    const char *slash = memrchr(path.ptr, '/', path.len - span_ends(path, "/"));

    return slash ? span_after(path, (size_t)(slash + 1 - path.ptr)) : path;
}

static enum fit find_fit(struct span typed, struct span path, size_t *gaps) {
    struct span name = name_of(path);

    if (!holds_scattered(path, typed, gaps)) {
        return FIT_NONE;
    }
    if (holds(path, typed)) {
        *gaps = 0;
        return starts(path, typed) && path.len - name.len <= typed.len ? FIT_GOES_ON
               : starts(name, typed)                                   ? FIT_NAME_STARTS
               : holds(name, typed)                                    ? FIT_NAME_HOLDS
                                                                       : FIT_PATH_HOLDS;
    }
    return holds_scattered(name, typed, &(size_t){0}) ? FIT_NAME_SCATTERED : FIT_PATH_SCATTERED;
}

uint64_t fuzzy_rank(struct span typed, struct span path) {
    size_t gaps;
    enum fit fit = find_fit(typed, path, &gaps);

    if (fit == FIT_NONE) {
        return FUZZY_NO_MATCH;
    }
    /* Those of one folder are left equal, so that they can stand in the order of their names. */
    bool is_plain = fit == FIT_GOES_ON;
    bool is_hidden = is_plain ? span_starts(name_of(path), ".")
                              : span_starts(path, ".") || memmem(path.ptr, path.len, "/.", 2);
    return (uint64_t)fit << 48 | (uint64_t)is_hidden << 32 | (uint64_t)MIN(gaps, FIELD_MAX) << 16 |
           (is_plain ? 0 : MIN(path.len, FIELD_MAX));
}
