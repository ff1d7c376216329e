#include "config/hidden.h"

#include "core/mem.h"
#include "fs/glob.h"

char *hidden_pattern(const char *text) {
    struct span pattern = span_of(text);

    while (span_ends(pattern, "/")) {
        pattern.len--;
    }
    return xmemdup(pattern.ptr, pattern.len);
}

static bool is_relative(struct span pattern) {
    if (span_starts(pattern, "~/") || span_starts(pattern, "!")) {
        return false;
    }
    span_skip(&pattern, "./");
    for (struct span part; span_split(&pattern, '/', &part);) {
        if (part.len == 0 || span_is(part, ".") || span_is(part, "..")) {
            return false;
        }
    }
    return true;
}

int hidden_check(const char *text, struct err *e) {
    SCOPED(mem) char *pattern = hidden_pattern(text);
    SCOPED(glob) struct glob_set *set = NULL;

    if (!*pattern || !is_relative(span_of(pattern))) {
        return err_set(e, -EINVAL,
                       "must be a pattern within the project, such as .env, *.pem or "
                       "config/keys, not \"%s\"",
                       text);
    }
    return glob_compile(pattern, &set, e) < 0 ? err_wrap(e, "must be a pattern such as *.pem") : 0;
}

static bool covers(const char *pattern, const char *path) {
    SCOPED(glob) struct glob_set *set = NULL;
    SCOPED(mem) char *part = xstrdup(path);

    if (glob_compile(pattern, &set, &(struct err){0}) < 0) {
        return true;
    }
    for (char *slash; !glob_matches(set, part); *slash = '\0') {
        if (!(slash = strrchr(part, '/'))) {
            return false;
        }
    }
    return true;
}

bool hidden_covers(const struct strv *patterns, const char *path) {
    for (size_t i = 0; i < patterns->count; i++) {
        if (covers(patterns->items[i], path)) {
            return true;
        }
    }
    return false;
}
