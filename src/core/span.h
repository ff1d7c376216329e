/*
 * span.h - borrowed bytes: a pointer and a length, with no NUL at the end to rely on.
 *
 * Whatever comes from a sandbox, a model or the network is handled in this form.
 */
#pragma once

#include "core/core.h"

struct span {
    const char *ptr;
    size_t len;
};

/* The two arguments of a "%.*s". */
#define SPAN_ARG(span) (int)(span).len, (span).ptr

static inline struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

/* The first `len` bytes, or all if there are fewer. */
static inline struct span span_head(struct span s, size_t len) {
    return (struct span){s.ptr, MIN(len, s.len)};
}

/* What follows the first `len` bytes. */
static inline struct span span_after(struct span s, size_t len) {
    len = MIN(len, s.len);
    return (struct span){len ? s.ptr + len : s.ptr, s.len - len};
}

/* Moves up to `len` bytes off the front of `s`. */
static inline struct span span_shift(struct span *s, size_t len) {
    struct span head = span_head(*s, len);
    *s = span_after(*s, len);
    return head;
}

bool span_equal(struct span a, struct span b);
bool span_is(struct span s, const char *text);
bool span_is_nocase(struct span s, const char *text);
bool span_starts(struct span s, const char *prefix);
bool span_ends(struct span s, const char *suffix);

/* Removes `prefix` if `s` starts with it. */
bool span_skip(struct span *s, const char *prefix);

/* Removes ASCII white space from both ends. */
struct span span_trim(struct span s);

/* Moves everything before the first `separator` to `field`, and drops the separator. The last
 * field needs none. False once `s` is empty. */
bool span_split(struct span *s, char separator, struct span *field);

/* What follows the last newline, or all of `s` if it has none. */
struct span span_last_line(struct span s);

/* Reads all of `s` as digits in `base`, up to 16. False if it is anything else, or overflows. */
bool span_number(struct span s, unsigned base, uint64_t *out);

/* The 64-bit FNV-1a hash, which stored names depend on. It withstands no attacker. */
uint64_t span_fnv1a(struct span s);
