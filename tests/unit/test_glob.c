#include <setjmp.h>

#include "fs/glob.h"

#include <cmocka.h>

static bool matches(const char *pattern, const char *path) {
    SCOPED(glob) struct glob_set *set = NULL;
    struct err e;

    if (glob_compile(pattern, &set, &e) < 0) {
        fail_msg("%s: %s", pattern, e.msg);
    }
    return glob_matches(set, path);
}

static void test_each_pattern_takes_one_path_and_leaves_another(void **state) {
    static const struct {
        const char *pattern, *taken, *left;
    } rows[] = {
        {"*.c", "src/deep/a.c", "a.c/b"},
        {"*.c", ".hidden.c", "a.C"},
        {"src/*.c", "src/a.c", "src/deep/a.c"},
        {"src/*.c", "src/.c", "lib/src/a.c"},
        {"./src/*.c", "src/a.c", "a.c"},
        {"./*.c", "a.c", "src/a.c"},
        {"**/a.c", "a.c", "xa.c"},
        {"src/**/*.c", "src/a.c", "srca.c"},
        {"src/**/*.c", "src/.x/y/a.c", "src/x/y/a.h"},
        {"src/**", "src/x/y", "src"},
        {"**/a/*/c", "a/a/b/c", "a/b/b/c"},
        {"x/a**b", "x/axxb", "x/a/b"},
        {"x/a?b", "x/aéb", "x/a/b"},
        {"??", "日本", "é"},
        {"?", "\xfc", "\xfc\xfc"},
        {"[ü]", "ü", "\xfc"},
        {"[à-ÿ].c", "é.c", "e.c"},
        {"x/a[!c]b", "x/a日b", "x/a/b"},
        {"[^a-c]", "d", "b"},
        {"[]a-]", "]", "b"},
        {"[[:digit:]x]", "7", "d"},
        {"\\[id\\].ts", "app/[id].ts", "app/i.ts"},
        {"\\*", "*", "a"},
        {"*.{c,h}", "a.h", "a.o"},
        {"*.{ts}", "a.ts", "a.{ts}"},
        {"a{,.{c,h{,pp}}}", "a.hpp", "a.cpp"},
        {"a{,.c}", "a", "a."},
        {"{a,b}{1,2}", "b1", "ab"},
        {"{src/*.c,*.h}", "lib/a.h", "lib/src/a.c"},
        {"{a\\,b,[,}]}", "a,b", "a"},
        {"{a\\,b,[,}]}", "}", "b"},
        {"\\{a,b}", "{a,b}", "a"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (!matches(rows[i].pattern, rows[i].taken) || matches(rows[i].pattern, rows[i].left)) {
            fail_msg("%s should take %s and leave %s", rows[i].pattern, rows[i].taken,
                     rows[i].left);
        }
    }
}

static void test_a_leading_dot_can_be_made_to_need_a_dot(void **state) {
    static const struct {
        const char *pattern, *taken, *left;
    } rows[] = {
        {"*", "a.b", ".env"},
        {".*", "x/.env", "env"},
        {"?a", "ba", ".a"},
        {"*.yml", ".github/x/ci.yml", "x/.ci.yml"},
        {"**/*.yml", "x/y/ci.yml", ".github/ci.yml"},
        {"x/**", "x/y/z", "x/y/.z"},
        {"**/.a/**/b", "x/.a/y/z/b", "x/.a/.a/b"},
        {"**/.a/**/.b", ".a/.b", ".a/b"},
        {"*/.a", "x/.a", ".a"},
        {"./{*,.b}", ".b", ".a"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(glob) struct glob_set *set = NULL;
        assert_int_equal(glob_compile(rows[i].pattern, &set, &(struct err){0}), 0);
        if (!glob_matches_visibly(set, rows[i].taken) || glob_matches_visibly(set, rows[i].left)) {
            fail_msg("%s should take %s and leave %s", rows[i].pattern, rows[i].taken,
                     rows[i].left);
        }
    }
}

#define TEN(text) text text text text text text text text text text

static void test_a_bad_pattern_is_refused_with_the_reason(void **state) {
    static const struct {
        const char *pattern, *reason;
    } rows[] = {
        {"", "1 to 4096 bytes"},
        {TEN(TEN(TEN("a"))) TEN(TEN(TEN("abcd"))), "1 to 4096 bytes"},
        {"a[b", "write \\["},
        {"[[:nope:]]", "no valid class"},
        {"*.{c,h", "never closed"},
        {"a\\", "lone backslash"},
        {"{x," TEN("{a,b}") "}", "more than 1024"},
        {TEN(TEN("{a,b}")), "more than 1024"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct glob_set *set = NULL;
        struct err e = {0};
        if (glob_compile(rows[i].pattern, &set, &e) != -EINVAL || !strstr(e.msg, rows[i].reason)) {
            fail_msg("%s: got \"%s\"", rows[i].pattern, e.msg);
        }
    }
    assert_true(matches(TEN("{a,b}"), "abbabaabba"));
}

/* A matcher that backtracks fully would never finish these. */
static void test_many_wildcards_take_no_exponential_time(void **state) {
    (void)state;
    assert_false(matches(TEN("*a*a*a*a") "b", TEN(TEN("aa"))));
    assert_false(matches(TEN("**/*a*/**/a/") "b", TEN(TEN("a/")) "a"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_pattern_takes_one_path_and_leaves_another),
        cmocka_unit_test(test_a_leading_dot_can_be_made_to_need_a_dot),
        cmocka_unit_test(test_a_bad_pattern_is_refused_with_the_reason),
        cmocka_unit_test(test_many_wildcards_take_no_exponential_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
