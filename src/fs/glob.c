#include "fs/glob.h"

#include "core/mem.h"
#include "core/strv.h"
#include "core/utf8.h"
#include "fs/charset.h"

struct glob_set {
    struct strv patterns; /* braces expanded */
};

/* Moves one unit off `s`, which is not empty. A stray byte is a unit equal to no character. */
static uint32_t shift_unit(struct span *s, enum glob_unit unit) {
    uint32_t value = (unsigned char)s->ptr[0];
    size_t len = 1;

    if (value >= 0x80 && unit == GLOB_UNIT_CHARACTER && (len = utf8_decode(*s, &value)) == 0) {
        value += CHARSET_LAST;
    }
    span_shift(s, MAX(len, 1));
    return value;
}

/* The same, after a backslash if there is one. False if the pattern ends first. */
static bool shift_escaped(struct span *pattern, enum glob_unit unit, uint32_t *value) {
    if (pattern->len > 0 && pattern->ptr[0] == '\\') {
        span_shift(pattern, 1);
    }
    if (pattern->len == 0) {
        return false;
    }
    *value = shift_unit(pattern, unit);
    return true;
}

/* Moves one "a", "a-z" or "[:alpha:]" off a class, and sets `*found` if it holds `c`. */
static bool shift_member(struct span *pattern, enum glob_unit unit, uint32_t c, bool *found) {
    const char *ranges;
    uint32_t low;

    if (charset_shift_posix(pattern, &ranges)) {
        for (const char *range = ranges; range && *range; range += 2) {
            *found |= c >= (uint32_t)range[0] && c <= (uint32_t)range[1];
        }
        return ranges != NULL;
    }
    if (!shift_escaped(pattern, unit, &low)) {
        return false;
    }
    uint32_t high = low;
    if (!span_starts(*pattern, "-]") && span_skip(pattern, "-") &&
        !shift_escaped(pattern, unit, &high)) {
        return false;
    }
    *found |= c == low || (c > low && c <= high); /* to git, "z-a" holds "z" */
    return true;
}

/* Moves a class off `pattern` and says whether it holds `c`. False if it is malformed. */
static bool shift_class(struct span *pattern, enum glob_unit unit, uint32_t c, bool *holds) {
    bool found = false;

    span_shift(pattern, 1);
    bool negated = span_skip(pattern, "!") || span_skip(pattern, "^");
    do {
        if (!shift_member(pattern, unit, c, &found)) {
            return false;
        }
    } while (!span_skip(pattern, "]"));
    *holds = found != negated;
    return true;
}

/* What is left of each. */
struct position {
    struct span pattern, path;
};

/* Matches one unit of the path against an element of the pattern other than a star. */
static bool step(struct position *at, enum glob_unit unit) {
    if (at->pattern.len == 0 || at->path.len == 0) {
        return false;
    }
    uint32_t c = shift_unit(&at->path, unit), wanted;
    bool holds;

    switch (at->pattern.ptr[0]) {
    case '?':
        span_shift(&at->pattern, 1);
        return c != '/';
    case '[':
        return c != '/' && shift_class(&at->pattern, unit, c, &holds) && holds;
    default:
        return shift_escaped(&at->pattern, unit, &wanted) && c == wanted;
    }
}

/* Moves a run of stars off `rest`, a tail of `pattern`. True if they stand for folders. */
static bool shift_stars(struct span pattern, struct span *rest) {
    bool starts_component = rest->ptr == pattern.ptr || rest->ptr[-1] == '/';
    size_t count = 0;

    for (; rest->len > 0 && rest->ptr[0] == '*'; count++) {
        span_shift(rest, 1);
    }
    return count > 1 && starts_component &&
           (rest->len == 0 || rest->ptr[0] == '/' || span_starts(*rest, "\\/"));
}

static bool skip_folder(struct span *path) {
    const char *slash = memchr(path->ptr, '/', path->len);
    if (slash) {
        span_shift(path, (size_t)(slash + 1 - path->ptr));
    }
    return slash != NULL;
}

/* Whatever an earlier wildcard could take on a second try, a later one of its kind can take
 * instead. So only the last "*" and the last "**" are ever retried, and nothing recurses. */
bool glob_match_plain(struct span pattern, struct span path, enum glob_unit unit) {
    struct position at = {pattern, path}, star = {0}, folders = {0};

    while (at.pattern.len > 0 || at.path.len > 0) {
        if (at.pattern.len > 0 && at.pattern.ptr[0] == '*') {
            if (!shift_stars(pattern, &at.pattern)) {
                star = at;
                continue;
            }
            if (at.pattern.len == 0) {
                return true;
            }
            if (span_skip(&at.pattern, "\\") && !skip_folder(&at.path)) {
                return false; /* an escaped slash must be there, even after "**" */
            }
            span_shift(&at.pattern, 1);
            folders = at;
            star.path.len = 0;
        } else if (step(&at, unit)) {
            continue;
        } else if (star.path.len > 0 && shift_unit(&star.path, unit) != '/') {
            at = star;
        } else if (folders.path.len > 0 && skip_folder(&folders.path)) {
            at = folders;
            star.path.len = 0;
        } else {
            return false;
        }
    }
    return true;
}

/* Moves one element off `pattern`, so that a brace in a class or after a backslash is not seen. */
static bool skip_element(struct span *pattern) {
    uint32_t unused;
    bool holds;

    return pattern->ptr[0] == '[' ? shift_class(pattern, GLOB_UNIT_CHARACTER, 0, &holds)
                                  : shift_escaped(pattern, GLOB_UNIT_CHARACTER, &unused);
}

/* Moves off `rest` what comes before the next of `stops` that is not within braces. */
static int shift_until(struct span *rest, const char *stops, struct span *out, struct err *e) {
    const char *start = rest->ptr;

    for (int depth = 0; rest->len > 0 && (depth > 0 || !strchr(stops, rest->ptr[0]));) {
        char first = rest->ptr[0];
        depth += (first == '{') - (first == '}' && depth > 0);
        if (!skip_element(rest)) {
            return err_set(e, -EINVAL, "%s",
                           first == '[' ? "a [ starts no valid class; write \\[ for a plain one"
                                        : "it ends in a lone backslash");
        }
    }
    *out = (struct span){start, (size_t)(rest->ptr - start)};
    return 0;
}

/* Adds to `pending` a pattern for each choice in the first braces, or to `done` if it has none. */
static int expand(const char *pattern, struct strv *pending, struct strv *done, struct err *e) {
    struct span rest = span_of(pattern), before, inside, choice;

    if (shift_until(&rest, "{", &before, e) < 0) {
        return e->code;
    }
    if (!span_skip(&rest, "{")) {
        strv_add(done, pattern);
        return 0;
    }
    if (shift_until(&rest, "}", &inside, e) < 0) {
        return e->code;
    }
    if (!span_skip(&rest, "}")) {
        return err_set(e, -EINVAL, "a { is never closed; write \\{ for a plain one");
    }
    do {
        if (shift_until(&inside, ",", &choice, e) < 0) {
            return e->code;
        }
        strv_push(pending, xasprintf("%.*s%.*s%s", SPAN_ARG(before), SPAN_ARG(choice), rest.ptr));
    } while (span_skip(&inside, ","));
    return 0;
}

int glob_compile(const char *pattern, struct glob_set **out, struct err *e) {
    if (!*pattern || strlen(pattern) > GLOB_PATTERN_MAX) {
        return err_set(e, -EINVAL, "invalid glob: it must have 1 to %zu bytes", GLOB_PATTERN_MAX);
    }
    SCOPED(glob) struct glob_set *set = xcalloc(1, sizeof *set);
    SCOPED(strv) struct strv pending = {0};

    strv_add(&pending, pattern);
    for (size_t i = 0; i < pending.count; i++) {
        if (expand(pending.items[i], &pending, &set->patterns, e) < 0) {
            return err_wrap(e, "invalid glob");
        }
        /* Braces with one choice make work but no alternative, hence the second limit. */
        if (set->patterns.count > GLOB_ALTERNATIVES_MAX ||
            pending.count > 4 * GLOB_ALTERNATIVES_MAX) {
            return err_set(e, -EINVAL, "invalid glob: its braces make more than %d patterns",
                           GLOB_ALTERNATIVES_MAX);
        }
    }
    *out = mem_take(&set);
    return 0;
}

/* Moves off `s` the components before the next that starts with a dot, if there is one. */
static bool shift_to_dot(struct span *s, bool is_first, struct span *before) {
    for (size_t i = 0; i < s->len; i++) {
        if (s->ptr[i] == '.' && (i > 0 ? s->ptr[i - 1] == '/' : is_first)) {
            *before = span_shift(s, i);
            return true;
        }
    }
    *before = span_shift(s, s->len);
    return false;
}

/* The names that start with a dot must pair off in order, so each stretch matches by itself. */
static bool match_visibly(struct span pattern, struct span path, enum glob_unit unit) {
    for (bool is_first = true, goes_on = true; goes_on; is_first = false) {
        struct span wanted, found;

        goes_on = shift_to_dot(&pattern, is_first, &wanted);
        if (shift_to_dot(&path, is_first, &found) != goes_on ||
            !glob_match_plain(wanted, found, unit)) {
            return false;
        }
    }
    return true;
}

static bool match_any(const struct glob_set *set, const char *relative_path,
                      bool (*match)(struct span, struct span, enum glob_unit)) {
    const char *slash = strrchr(relative_path, '/');
    struct span path = span_of(relative_path), name = slash ? span_of(slash + 1) : path;

    for (size_t i = 0; i < set->patterns.count; i++) {
        const char *pattern = set->patterns.items[i];
        struct span subject = strchr(pattern, '/') ? path : name;

        while (pattern[0] == '.' && pattern[1] == '/') {
            pattern += 2;
        }
        if (match(span_of(pattern), subject, GLOB_UNIT_CHARACTER)) {
            return true;
        }
    }
    return false;
}

bool glob_matches(const struct glob_set *set, const char *relative_path) {
    return match_any(set, relative_path, glob_match_plain);
}

bool glob_matches_visibly(const struct glob_set *set, const char *relative_path) {
    return match_any(set, relative_path, match_visibly);
}

void glob_free(struct glob_set *set) {
    if (set) {
        strv_drop(&set->patterns);
        free(set);
    }
}
