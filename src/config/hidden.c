#include "config/hidden.h"

#include "core/buf.h"
#include "core/file.h"
#include "core/mem.h"
#include "fs/glob.h"

#define SPECIAL "*?[]{},\\"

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

/* `place` is "", or a slash and a path. */
static char *pattern_at(const char *place, const char *rest) {
    SCOPED(buf) struct buf pattern = BUF_INIT(SIZE_MAX); /* both have limits */

    for (; *place; place++) {
        buf_printf(&pattern, "%s%c", strchr(SPECIAL, *place) ? "\\" : "", *place);
    }
    return xasprintf(".%s%s", buf_text(&pattern), rest);
}

static char *pattern_behind_link(const char *pattern, const char *project) {
    pattern += span_starts(span_of(pattern), "./") ? strlen("./") : 0;

    for (size_t len = strcspn(pattern, "*?[{\\"); len > 0; len--) {
        if (pattern[len] != '/' && pattern[len] != '\0') {
            continue;
        }
        SCOPED(mem) char *path = xasprintf("%s/%.*s", project, (int)len, pattern);
        SCOPED(mem) char *real = realpath(path, NULL);
        if (real) {
            const char *place = strcmp(real, path) != 0 ? path_within(real, project) : NULL;
            return place && (*place || pattern[len]) ? pattern_at(place, pattern + len) : NULL;
        }
    }
    return NULL;
}

void hidden_add_patterns(const struct strv *texts, const char *project, struct strv *patterns) {
    for (size_t i = 0; i < texts->count; i++) {
        char *pattern = hidden_pattern(texts->items[i]);
        char *other = pattern_behind_link(pattern, project);
        strv_push(patterns, pattern);
        if (other) {
            strv_push(patterns, other);
        }
    }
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
