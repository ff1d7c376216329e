#include <setjmp.h>

#include "front/gist.h"
#include "front/slash_private.h"
#include "fs/fuzzy.h"

#include <cmocka.h>

static void test_paths_are_ranked(void **state) {
    static const struct {
        const char *typed, *paths[9]; /* each fits worse than the one before it */
    } rows[] = {
        {"main",
         {"maintenance.md", "src/main.c", "src/deeper/main.c", ".cache/main.c", "src/domain.c",
          "main/x.c", "src/mail_in.c", "mod/a/bin.c"}},
        {"src/", {"src/zebra/", "src/.hidden", "src/zebra/a.c"}},
        {"", {"z", ".a", "z/a"}},
        {"readme", {"README.md", "docs/Readme.txt"}},
        {"fr/pr", {"src/front/prompt.c", "src/f/r/x/p/r.c"}},
        {"日本", {"日本語.txt", "docs/日本語.txt"}},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        uint64_t last = 0;
        for (const char *const *path = rows[i].paths; *path; path++) {
            uint64_t rank = fuzzy_rank(span_of(rows[i].typed), span_of(*path));
            if (rank == FUZZY_NO_MATCH || (path > rows[i].paths && rank <= last)) {
                fail_msg("\"%s\": %s is out of order", rows[i].typed, *path);
            }
            last = rank;
        }
    }
    assert_true(fuzzy_rank(span_of("niam"), span_of("src/main.c")) == FUZZY_NO_MATCH);
    assert_true(fuzzy_rank(span_of("main.cc"), span_of("main.c")) == FUZZY_NO_MATCH);
}

static void test_only_some_prompts_have_the_shape_of_a_command(void **state) {
    static const struct {
        const char *prompt, *name, *operands;
    } rows[] = {
        {"/undo", "undo", ""},
        {" /net  allow a.test \n", "net", "allow a.test"},
        {"/my-own\nmore", "my-own", "more"},
        {"/usr/bin/x fails"},
        {"/a.txt is gone"},
        {"// a comment"},
        {"/ 2"},
        {"/"},
        {""},
        {"see /undo"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct span name, operands;
        bool is_one = slash_split(rows[i].prompt, &name, &operands);
        if (is_one != (rows[i].name != NULL) ||
            (is_one && !(span_is(name, rows[i].name) && span_is(operands, rows[i].operands)))) {
            fail_msg("\"%s\" is split wrongly", rows[i].prompt);
        }
    }
}

static void test_operands_are_quoted_as_in_a_shell(void **state) {
    static const char *const wanted[] = {"a b", "c d", "it's", "e\\f", "", "@g h", "end\\"};
    SCOPED(strv) struct strv words = {0};
    struct err e;

    (void)state;
    assert_int_equal(slash_words(" \"a b\"\tc\\ d \"it's\" 'e\\f' '' @\"g h\" end\\", &words, &e),
                     0);
    assert_int_equal(words.count, COUNT(wanted));
    for (size_t i = 0; i < COUNT(wanted); i++) {
        assert_string_equal(words.items[i], wanted[i]);
    }
    assert_int_equal(slash_words("it's", &words, &e), -EINVAL);
}

static void test_a_call_has_a_gist(void **state) {
    static const struct {
        const char *tool, *arguments, *verb, *subject, *path;
        uint64_t line;
    } rows[] = {
        {"bash", "{\"command\": \"ls\\npwd\"}", "Run", "ls\npwd"},
        {"read_file", "{\"path\": \"a.c\", \"offset\": 7}", "Read", "a.c", "a.c", 7},
        {"grep", "{\"path\": \"src\", \"pattern\": \"x+\"}", "Search", "x+ src", "src"},
        {"edit_file", "{\"path\": 7}", "Edit", ""},
        {"notes_open", "{\"path\": \"/a\"}", "notes_open", "/a"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(json) json_t *arguments = json_loads(rows[i].arguments, 0, NULL);
        struct tool_call call = {NULL, (char *)rows[i].tool, arguments};
        SCOPED(gist) struct gist gist = gist_of(&call);
        assert_string_equal(gist.verb, rows[i].verb);
        assert_string_equal(gist.subject, rows[i].subject);
        assert_string_equal(gist.path ? gist.path : "none", rows[i].path ? rows[i].path : "none");
        assert_int_equal(gist.line, rows[i].line);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_paths_are_ranked),
        cmocka_unit_test(test_only_some_prompts_have_the_shape_of_a_command),
        cmocka_unit_test(test_operands_are_quoted_as_in_a_shell),
        cmocka_unit_test(test_a_call_has_a_gist),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
