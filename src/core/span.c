#include "core/span.h"

#include <ctype.h>
#include <strings.h>

bool span_equal(struct span a, struct span b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

bool span_is(struct span s, const char *text) {
    return span_equal(s, span_of(text));
}

bool span_is_nocase(struct span s, const char *text) {
    return s.len == strlen(text) && (s.len == 0 || strncasecmp(s.ptr, text, s.len) == 0);
}

bool span_starts(struct span s, const char *prefix) {
    return span_is(span_head(s, strlen(prefix)), prefix);
}

bool span_ends(struct span s, const char *suffix) {
    size_t len = strlen(suffix);
    return len <= s.len && span_is(span_after(s, s.len - len), suffix);
}

bool span_skip(struct span *s, const char *prefix) {
    if (!span_starts(*s, prefix)) {
        return false;
    }
    span_shift(s, strlen(prefix));
    return true;
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct span span_trim(struct span s) {
    while (s.len > 0 && is_space(s.ptr[0])) {
        span_shift(&s, 1);
    }
    while (s.len > 0 && is_space(s.ptr[s.len - 1])) {
        s.len--;
    }
    return s;
}

bool span_split(struct span *s, char separator, struct span *field) {
    if (s->len == 0) {
        return false;
    }
    const char *found = memchr(s->ptr, separator, s->len);
    *field = span_shift(s, found ? (size_t)(found - s->ptr) : s->len);
    span_shift(s, 1);
    return true;
}

struct span span_last_line(struct span s) {
    const char *newline = s.len > 0 ? memrchr(s.ptr, '\n', s.len) : NULL;
    return newline ? span_after(s, (size_t)(newline + 1 - s.ptr)) : s;
}

bool span_number(struct span s, unsigned base, uint64_t *out) {
    static const char digits[] = "0123456789abcdef";
    uint64_t value = 0;

    if (s.len == 0) {
        return false;
    }
    for (size_t i = 0; i < s.len; i++) {
        const char *digit = memchr(digits, tolower((unsigned char)s.ptr[i]), base);
        if (!digit || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit - digits, &value)) {
            return false;
        }
    }
    *out = value;
    return true;
}

uint64_t span_fnv1a(struct span s) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < s.len; i++) {
        hash = (hash ^ (unsigned char)s.ptr[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}
