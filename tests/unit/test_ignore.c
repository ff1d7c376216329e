#include <setjmp.h>

#include "core/utf8.h"
#include "fs/ignore.h"

#include <cmocka.h>

static void test_rules_judge_as_git_does(void **state) {
    static const struct {
        const char *name, *rules, *path; /* a path that ends in a slash is a folder's */
        enum ignore_verdict want;
    } rows[] = {
        {"a name, at any depth", "a.o", "x/y/a.o", IGNORE_EXCLUDED},
        {"not part of a name", "a.o", "ba.o", IGNORE_UNDECIDED},
        {"a leading slash anchors", "/a", "x/a", IGNORE_UNDECIDED},
        {"anchored, at the top", "/a", "a", IGNORE_EXCLUDED},
        {"an inner slash anchors", "a/b", "x/a/b", IGNORE_UNDECIDED},
        {"a trailing slash does not", "a/", "x/a/", IGNORE_EXCLUDED},
        {"folders only", "a/", "a", IGNORE_UNDECIDED},
        {"negation", "*.o\n!a.o", "a.o", IGNORE_INCLUDED},
        {"the last rule wins", "!a.o\n*.o", "a.o", IGNORE_EXCLUDED},
        {"a star stays in its folder", "a/*", "a/b/c", IGNORE_UNDECIDED},
        {"** is no folder", "**/a", "a", IGNORE_EXCLUDED},
        {"** is many folders", "a/**/b", "a/x/y/b", IGNORE_EXCLUDED},
        {"** at the end is the contents", "a/**", "a/", IGNORE_UNDECIDED},
        {"** within a name is *", "a**/b", "a/x/b", IGNORE_UNDECIDED},
        {"a comment", "#a", "#a", IGNORE_UNDECIDED},
        {"an escaped #", "\\#a", "#a", IGNORE_EXCLUDED},
        {"an escaped !", "\\!a", "!a", IGNORE_EXCLUDED},
        {"trailing spaces go", "a  ", "a", IGNORE_EXCLUDED},
        {"an escaped space stays", "a\\  ", "a ", IGNORE_EXCLUDED},
        {"a leading space stays", " a", "a", IGNORE_UNDECIDED},
        {"a lone backslash matches nothing", "a\\", "a\\", IGNORE_UNDECIDED},
        {"so does an open class", "[a", "[a", IGNORE_UNDECIDED},
        {"braces are plain", "{a,b}", "a", IGNORE_UNDECIDED},
        {"? is one byte", "??", "é", IGNORE_EXCLUDED},
        {"BOM and CRLF", UTF8_BOM "a \r\nb\r\n", "a", IGNORE_EXCLUDED},
        {"a name that ends in CR, as macOS makes", "Icon\r\r\n", "Icon\r", IGNORE_EXCLUDED},
        {"is no other name", "Icon\r\r\n", "Icon", IGNORE_UNDECIDED},
        {"a later BOM is part of a name", "\n" UTF8_BOM "a", "a", IGNORE_UNDECIDED},
        {"rules with nothing in them", "\n!\n/\n \n", "a/", IGNORE_UNDECIDED},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(ignore) struct ignore ignore = {0};
        SCOPED(ignore) struct ignore copy = {0};
        SCOPED(buf) struct buf written = BUF_INIT(KIB);
        struct span path = span_of(rows[i].path);
        bool is_folder = span_ends(path, "/");

        path.len -= is_folder;
        ignore_add(&ignore, span_of(rows[i].rules));
        enum ignore_verdict got = ignore_judge(&ignore, path, is_folder);
        if (got != rows[i].want) {
            fail_msg("%s: verdict %d", rows[i].name, got);
        }
        ignore_write(&ignore, &written);
        ignore_add(&copy, buf_span(&written));
        if (ignore_judge(&copy, path, is_folder) != got) {
            fail_msg("%s: another verdict once it is written out", rows[i].name);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rules_judge_as_git_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
