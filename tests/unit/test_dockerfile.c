#include <setjmp.h>

#include "core/buf.h"
#include "core/utf8.h"
#include "runtime/docker/dockerfile.h"

#include <cmocka.h>

static void test_the_images_are_found(void **state) {
    static const struct {
        const char *name, *text, *want;
    } rows[] = {
        {"nothing", "", ""},
        {"plain", "FROM a\nRUN echo FROM b", "[a]"},
        {"flags and stages", "from --platform=$P a AS x\n\tFROM\tx", "[a][x]"},
        {"BOM and CRLF", UTF8_BOM "FROM a\r\nFROM b\r\n", "[a][b]"},
        {"comments", "# FROM a \\\nFROM b", "[b]"},
        {"continued", "FROM \\ \r\n# no\n\n  a\nRUN x \\\n FROM b", "[a]"},
        {"copied from", "FROM a\nCOPY --chown=1 --from=r.test/b /x /y", "[a][r.test/b]"},
        {"arguments", "ARG R=r.test N\nARG B=\"$R/b\" T='1'\nFROM ${B}:$T$N", "[r.test/b:1]"},
        {"fallbacks", "ARG A=a E=\nFROM ${A:-x}/${E:-e}/${U:-u}", "[a/e/u]"},
        {"a stage's own argument", "ARG A=a\nFROM $A\nARG A=b\nFROM $A", "[a][a]"},
        {"cut short", "FROM\nFROM $\nFROM ${A\nFROM \\", "[][]"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(strv) struct strv images = dockerfile_images(span_of(rows[i].text));
        SCOPED(buf) struct buf got = BUF_INIT(KIB);
        for (size_t j = 0; j < images.count; j++) {
            buf_printf(&got, "[%s]", images.items[j]);
        }
        if (strcmp(buf_text(&got), rows[i].want) != 0) {
            fail_msg("%s: %s", rows[i].name, buf_text(&got));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_images_are_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
