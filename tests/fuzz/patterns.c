/*
 * patterns.c - globs, ignore files and regular expressions. The first line of an input is special.
 */
#include "fuzz.h"

#include "core/mem.h"
#include "fs/glob.h"
#include "fs/ignore.h"
#include "fs/regex.h"
#include "runtime/docker/dockerignore.h"

#define PLAINLY_MAX 48
#define PATH_LEN_MAX 256

/* A glob with no class or backslash, by its definition: whether each tail of the pattern matches
 * each tail of the path. */
static bool matches_plainly(const char *pattern, const char *path) {
    bool matches[PLAINLY_MAX + 2][PLAINLY_MAX + 2] = {0};
    size_t pattern_len = strlen(pattern), path_len = strlen(path);

    matches[pattern_len][path_len] = true;
    for (size_t i = pattern_len; i-- > 0;) {
        size_t stars = strspn(pattern + i, "*"), next = i + stars;
        bool is_folders = stars > 1 && (i == 0 || pattern[i - 1] == '/') &&
                          (pattern[next] == '/' || pattern[next] == '\0');

        for (size_t j = path_len + 1; j-- > 0;) {
            const char *slash = strchr(path + j, '/');
            bool is_in_name = j < path_len && path[j] != '/';
            if (is_folders) {
                matches[i][j] = next == pattern_len || matches[next + 1][j] ||
                                (slash && matches[i][slash + 1 - path]);
            } else if (stars > 0) {
                matches[i][j] = matches[next][j] || (is_in_name && matches[i][j + 1]);
            } else {
                matches[i][j] = (pattern[i] == '?' ? is_in_name : pattern[i] == path[j]) &&
                                matches[i + 1][j + 1];
            }
        }
    }
    return matches[0][0];
}

/* A pattern, and a path. */
void fuzz_glob(struct span input) {
    SCOPED(mem) char *pattern = take_line(&input);
    SCOPED(mem) char *path = xmemdup(input.ptr, MIN(input.len, PATH_LEN_MAX));
    SCOPED(buf) struct buf escaped = ROOMY_BUF;
    SCOPED(glob) struct glob_set *set = NULL;
    struct err e;

    if (glob_compile(pattern, &set, &e) == 0) {
        CHECK(strlen(pattern) <= GLOB_PATTERN_MAX);
        CHECK(glob_matches(set, path) >= glob_matches_visibly(set, path));
    } else {
        CHECK(e.code == -EINVAL);
    }
    bool matches = glob_match_plain(span_of(pattern), span_of(path), GLOB_UNIT_BYTE);
    if (MAX(strlen(pattern), strlen(path)) <= PLAINLY_MAX && !strpbrk(pattern, "[\\")) {
        CHECK(matches == matches_plainly(pattern, path));
    }
    for (const char *c = path; *c; c++) {
        buf_add_text(&escaped, strchr("*?[\\", *c) ? "\\" : "");
        buf_add_char(&escaped, *c);
    }
    CHECK(glob_match_plain(buf_span(&escaped), span_of(path), GLOB_UNIT_CHARACTER));
}

/* Shortcuts change no verdict: an anchored rule is its glob. */
static void check_as_glob(struct span line, struct span path) {
    SCOPED(mem) char *rule = xasprintf("/%.*s", SPAN_ARG(line));
    SCOPED(ignore) struct ignore ignore = {0};

    if (rule[1] && !strchr("/ \r", rule[strlen(rule) - 1])) {
        ignore_add(&ignore, span_of(rule));
        CHECK((ignore_judge(&ignore, path, false) == IGNORE_EXCLUDED) ==
              glob_match_plain(span_of(rule + 1), path, GLOB_UNIT_BYTE));
    }
}

/* A build may pass over a folder only if nothing in it comes back. */
static void check_as_dockerignore(struct span text, const char *path) {
    SCOPED(strv) struct strv rules = {0};
    const char *slash = strchr(path, '/');
    SCOPED(mem) char *folder = xmemdup(path, slash ? (size_t)(slash - path) : 0);
    bool is_plain = *folder && !strstr(path, "//") && !span_ends(span_of(path), "/");

    dockerignore_parse(text, &rules);
    if (is_plain && dockerignore_excludes(&rules, folder) && !dockerignore_excludes(&rules, path)) {
        CHECK(dockerignore_may_reach_into(&rules, folder));
    }
}

/* A path, and a file of rules. Written out and read again, they judge the same. */
void fuzz_ignore(struct span input) {
    SCOPED(mem) char *line = take_line(&input);
    SCOPED(mem) char *path = xmemdup(line, strnlen(line, PATH_LEN_MAX));
    SCOPED(ignore) struct ignore ignore = {0};
    SCOPED(ignore) struct ignore again = {0};
    SCOPED(buf) struct buf once = ROOMY_BUF;
    SCOPED(buf) struct buf twice = ROOMY_BUF;
    struct span first;

    ignore_add(&ignore, input);
    ignore_write(&ignore, &once);
    ignore_add(&again, buf_span(&once));
    ignore_write(&again, &twice);
    CHECK_SAME(buf_span(&once), buf_span(&twice));
    CHECK(ignore_judge(&ignore, span_of(path), true) == ignore_judge(&again, span_of(path), true));
    CHECK(ignore_judge(&ignore, span_of(path), false) ==
          ignore_judge(&again, span_of(path), false));
    check_as_dockerignore(input, path);
    if (span_split(&input, '\n', &first)) {
        check_as_glob(first, span_of(path));
    }
}

/* A pattern, and lines to search. None that matches is skipped, and the cache changes nothing. */
void fuzz_regex(struct span input) {
    SCOPED(mem) char *pattern = take_line(&input);
    SCOPED(regex) struct regex *regex = NULL;
    SCOPED(regex) struct regex *fresh = NULL;
    struct span text = span_head(input, 2 * KIB), line = text;
    bool matches = false;
    size_t end;
    struct err e;

    if (regex_compile(pattern, &regex, &e) < 0) {
        CHECK(e.code == -EINVAL);
        return;
    }
    size_t skipped = regex_skip(regex, text);
    CHECK(skipped <= text.len);
    for (struct span rest = text; span_split(&rest, '\n', &line);) {
        matches = regex_search(regex, line, 0, &end);
        CHECK(!matches || (end <= line.len && line.ptr + line.len >= text.ptr + skipped));
        regex_search(regex, line, REGEX_CUT_BEFORE | REGEX_CUT_AFTER, &end);
    }
    CHECK(regex_compile(pattern, &fresh, &e) == 0);
    CHECK(text.len == 0 || regex_matches(fresh, line) == matches);
}
