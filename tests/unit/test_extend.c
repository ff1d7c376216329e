#include "base/jsonrpc.h"
#include "core/mem.h"
#include "mcp/content.h"
#include "tools/skill.h"
#include "unit.h"

TEST(skills_are_read_leniently) {
    static const struct {
        const char *row, *yaml, *name, *description;
    } rows[] = {
        {"plain", "name: a\ndescription: b", "a", "b"},
        {"escapes", "name: 'a'\ndescription: \"caf\\u00e9\\n\\e x\" # note", "a", "café x"},
        {"folded", "description: >-\n  one\n  two\n\n  three\nname: a", "a", "one two three"},
        {"colon", "description: Use when: it rains\n  or: it snows\nname: a", "a",
         "Use when: it rains or: it snows"},
        {"hint", "argument-hint: [file] [line]\ndescription: 'b: c'", "folder", "b: c"},
        {"opening quotation", "description: \"Dry\" runs", "folder", "\"Dry\" runs"},
        {"backtick", "description: `make` help\nmetadata:\n  name: no", "folder", "`make` help"},
        {"nested keys", "metadata: {name: no, description: no}\ndescription: b", "folder", "b"},
        {"aliases", "x: &x [1, 2]\ny: *x\ndescription: b", "folder", "b"},
        {"a title for a name", "name: My Skill\ndescription: b", "folder", "b"},
        {"a path for a name", "name: ../../etc\ndescription: b", "folder", "b"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(mem) char *text = xasprintf("\n--- \n%s\n---\n\nBody\n---\nMore\n", rows[i].yaml);
        SCOPED(skill) struct skill skill = {.source = xstrdup("/a/folder")};
        struct err e;
        if (skill_parse(span_of(text), &skill, &e) != 0) {
            fail_msg("%s: %s", rows[i].row, e.msg);
        }
        expect_bytes(rows[i].row, span_of(skill.name), span_of(rows[i].name));
        expect_bytes(rows[i].row, span_of(skill.description), span_of(rows[i].description));
        expect_bytes(rows[i].row, span_of(skill.body), span_of("Body\n---\nMore"));
    }
}

TEST(a_bad_skill_is_refused_with_its_fault) {
    static const struct {
        const char *text, *words;
    } rows[] = {
        {"", "must start with"},
        {"# Title\n---\n", "must start with"},
        {"---\nname: a\n", "closing line"},
        {"---\n---\n", "needs a description"},
        {"---\ndescription: [a, b]\n---", "needs a description"},
        {"---\njust words\n---", "key: value"},
        {"---\nname: a\ndescription: b\nx: [open\n---", "line 5 is not YAML"},
        {"---\nx: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[\n---", "nested too deeply"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(skill) struct skill skill = {.source = xstrdup("folder")};
        struct err e = {0};
        if (skill_parse(span_of(rows[i].text), &skill, &e) >= 0 || !strstr(e.msg, rows[i].words)) {
            fail_msg("%s: got \"%s\"", rows[i].text, e.msg);
        }
    }
}

TEST(a_skill_may_be_for_users_alone) {
    SCOPED(skill) struct skill skill = {.source = xstrdup("folder")};
    struct span text = span_of("---\ndescription: b\ndisable-model-invocation: true\n---");

    assert_int_equal(skill_parse(text, &skill, &(struct err){0}), 1);
}

TEST(lines_are_told_apart_whole_and_byte_by_byte) {
    static const char stream[] = "{\"id\":1,\"method\":\"a\"}\r\n\n \n{\"method\":\"b\"}\n"
                                 "{\"id\":\"x\",\"result\":null}\n{\"id\":null,\"error\":{}}\n"
                                 "hello\n[{\"method\":\"c\"}]\n{\"id\":2}\n{\"id\":3,";

    for (size_t step = 1; step <= sizeof stream; step += sizeof stream - 1) {
        SCOPED(jsonrpc_reader) struct jsonrpc_reader reader = JSONRPC_READER_INIT(KIB);
        SCOPED(buf) struct buf kinds = BUF_INIT(KIB);
        for (struct span rest = span_of(stream); rest.len > 0;) {
            struct jsonrpc_message message;
            buf_add(&reader.pending, span_shift(&rest, step));
            while (jsonrpc_next(&reader, &message, &(struct err){0}) > 0) {
                buf_add_char(&kinds, "qnre?-"[message.kind]);
                jsonrpc_message_drop(&message);
            }
        }
        expect_text("kinds", &kinds, "qnre?--");
    }
}

static int read_repeated(size_t limit, const char *start, const char *piece, size_t count,
                         const char *end) {
    SCOPED(jsonrpc_reader) struct jsonrpc_reader reader = JSONRPC_READER_INIT(limit);
    SCOPED(jsonrpc_message) struct jsonrpc_message message = {0};

    buf_add_text(&reader.pending, start);
    while (count-- > 0) {
        buf_add_text(&reader.pending, piece);
    }
    buf_add_text(&reader.pending, end);
    return jsonrpc_next(&reader, &message, &(struct err){0});
}

TEST(a_message_is_limited_in_bytes_and_in_values) {
    assert_int_equal(read_repeated(KIB, "", "x", KIB, "\n"), 1);
    assert_int_equal(read_repeated(KIB, "", "x", KIB + 1, ""), -EMSGSIZE);
    assert_int_equal(read_repeated(MIB, "[", "0,", JSONRPC_VALUES_MAX, "0]\n"), -EMSGSIZE);
    assert_int_equal(read_repeated(MIB, "\"\\\"", "0,", JSONRPC_VALUES_MAX + 1, "\"\n"), 1);
}

TEST(results_become_text) {
    static const struct {
        const char *result, *text;
    } rows[] = {
        {"{\"content\":[{\"type\":\"text\",\"text\":\"3\"}],\"structuredContent\":{\"n\":3}}", "3"},
        {"{\"structuredContent\":[1]}", "[1]"},
        {"{\"content\":[{\"type\":\"resource\",\"resource\":{\"uri\":\"u\",\"text\":\"t\"}},"
         "{\"type\":\"resource\",\"resource\":{\"uri\":\"v\",\"blob\":\"AA==\"}}]}",
         "[resource u]\nt\n[resource v]\n[its binary content is left out]"},
        {"{\"content\":[{\"type\":\"image\",\"data\":\"!\"}]}",
         "[an image is left out: it is not in base64]"},
        {"{\"content\":7}", ""},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(json) json_t *result = json_loads(rows[i].result, 0, NULL);
        SCOPED(json) json_t *images = json_array();
        SCOPED(buf) struct buf text = BUF_INIT(KIB);
        mcp_render(result, images, &text);
        expect_text(rows[i].result, &text, rows[i].text);
        assert_int_equal(json_array_size(images), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(skills_are_read_leniently),
        cmocka_unit_test(a_bad_skill_is_refused_with_its_fault),
        cmocka_unit_test(a_skill_may_be_for_users_alone),
        cmocka_unit_test(lines_are_told_apart_whole_and_byte_by_byte),
        cmocka_unit_test(a_message_is_limited_in_bytes_and_in_values),
        cmocka_unit_test(results_become_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
