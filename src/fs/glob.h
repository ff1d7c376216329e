/*
 * glob.h - match paths against shell patterns, without looking at any file.
 *
 * `*` is any part of a name, `?` one character of it, [a-z], [!a-z] and [[:digit:]] one of a
 * class, and `**`, as a whole component, any number of folders. A backslash makes the next
 * character plain. Wildcards match a leading dot and never a slash. Patterns come from a model or
 * from a project's files, so none may take exponential time.
 */
#pragma once

#include "core/err.h"
#include "core/span.h"

#define GLOB_PATTERN_MAX (4 * KIB)
#define GLOB_ALTERNATIVES_MAX 1024

/* A pattern as a user writes it: it may also hold {a,b}, nested. Each alternative that has no
 * slash matches the base name at any depth; a leading "./" ties it to the top instead. */
struct glob_set;

/* -EINVAL if the pattern is empty, malformed or over a limit. */
int glob_compile(const char *pattern, struct glob_set **out, struct err *e);
bool glob_matches(const struct glob_set *set, const char *relative_path);

/* The same, but as in a shell: a dot that starts a name must be spelled out. */
bool glob_matches_visibly(const struct glob_set *set, const char *relative_path);

void glob_free(struct glob_set *set);

static inline void glob_drop(struct glob_set **set) {
    glob_free(*set);
}

/* What `?` and a class take. Git counts in bytes. */
enum glob_unit {
    GLOB_UNIT_BYTE,
    GLOB_UNIT_CHARACTER,
};

/* One pattern against the whole of `path`. Braces are plain; a malformed pattern matches nothing.
 */
bool glob_match_plain(struct span pattern, struct span path, enum glob_unit unit);
