#include <setjmp.h>

#include "core/utf8.h"
#include "runtime/docker/dockerignore.h"

#include <cmocka.h>

struct row {
    const char *name, *rules, *path;
    bool want;
};

static void check(const struct row *rows, size_t count,
                  bool (*judge)(const struct strv *, const char *)) {
    for (const struct row *row = rows; row < rows + count; row++) {
        SCOPED(strv) struct strv rules = {0};

        dockerignore_parse(span_of(row->rules), &rules);
        if (judge(&rules, row->path) != row->want) {
            fail_msg("%s", row->name);
        }
    }
}

static void test_rules_exclude_as_docker_does(void **state) {
    static const struct row rows[] = {
        {"a name is at the top", "a.o", "a.o", true},
        {"and nowhere else", "*.o", "x/a.o", false},
        {"not part of a name", "a", "ab", false},
        {"a folder takes what it holds", "a", "a/b/c", true},
        {"a trailing slash means nothing", "a/", "a", true},
        {"nor does a leading one", "/a", "a", true},
        {"dots are resolved", "./x/../a//b", "a/b", true},
        {"nothing lies above", "../a", "a", false},
        {"the folder itself is no rule", ".", "a", false},
        {"** is no folder", "**/a", "a", true},
        {"** is many folders", "a/**/b", "a/x/y/b/c", true},
        {"** before an ending", "**.log", "x/y/a.log", true},
        {"a class", "[^a]?", "bé", true},
        {"an exception", "*\n!a", "a", false},
        {"within an excluded folder", "a\n! a/b", "a/b/c", false},
        {"the last rule wins", "!a.o\n*.o", "a.o", true},
        {"a comment", "#a", "#a", false},
        {"only in the first column", " #a", "#a", true},
        {"BOM, CRLF and spaces", UTF8_BOM " a \r\nb\r\n", "a", true},
        {"rules with nothing in them", "\n!\n/\n \n", "a", false},
    };
    (void)state;
    check(rows, COUNT(rows), dockerignore_excludes);
}

static void test_an_excluded_folder_is_entered_only_for_an_exception(void **state) {
    static const struct row rows[] = {
        {"no exception", "a\na/b", "a", false},
        {"one elsewhere", "*\n!b/c", "a", false},
        {"one for a file at the top", "*\n!*.c", "a", false},
        {"one within", "a\n!a/b/c", "a/b", true},
        {"one beside", "a\n!a/b/c", "a/x", false},
        {"one by a wildcard", "a\n!*/keep", "a", true},
        {"one at any depth", "a\n!**/keep", "a/b/c", true},
        {"one whose slash is escaped", "a\n!a\\/b", "a", true},
        {"one with a slash in a class", "a\n![/a]/b", "a", true},
    };
    (void)state;
    check(rows, COUNT(rows), dockerignore_may_reach_into);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rules_exclude_as_docker_does),
        cmocka_unit_test(test_an_excluded_folder_is_entered_only_for_an_exception),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
