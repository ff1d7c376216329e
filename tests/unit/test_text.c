#include "unit.h"

#include "base/json.h"
#include "base/text.h"
#include "core/utf8.h"
#include "model/server.h"
#include "tools/capture.h"

TEST(nothing_printable_can_steer_a_terminal) {
    static const struct {
        const char *name;
        struct span in;
        const char *want;
    } rows[] = {
        {"text", BYTES("a\tb\n\xe4\xb8\xad"), "a\tb\n\xe4\xb8\xad"},
        {"escape and bell", BYTES("\033]52;c;x\a"), "^[]52;c;x^G"},
        {"carriage returns", BYTES("a\r\nb\rc"), "a\nb^Mc"},
        {"NUL and DEL", BYTES("\0\177"), "^@^?"},
        {"CSI as a character", BYTES("\xc2\x9b"), "<U+009B>"},
        {"CSI as a byte", BYTES("\x9b"), UTF8_REPLACEMENT},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf out = BUF_INIT(64);
        text_add_printable(&out, rows[i].in);
        expect_text(rows[i].name, &out, rows[i].want);
    }
}

TEST(json_is_repaired_on_its_way_in) {
    static const struct {
        const char *name, *text, *want;
    } rows[] = {
        {"lone high half", "\"\\ud83d!\"", UTF8_REPLACEMENT "!"},
        {"a pair, then a lone half", "\"\\ud83d\\ude00\\ude00\"",
         "\xf0\x9f\x98\x80" UTF8_REPLACEMENT},
        {"an escaped backslash", "\"\\\\ud83d\xff\"", "\\ud83d" UTF8_REPLACEMENT},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(json) json_t *value = NULL;
        expect_number(rows[i].name, json_parse(span_of(rows[i].text), &value, &(struct err){0}), 0);
        expect_bytes(rows[i].name, span_of(json_string_value(value)), span_of(rows[i].want));
    }
}

TEST(urls_are_taken_as_people_type_them) {
    static const char *const rows[][2] = {
        {"http://localhost:1234", "http://localhost:1234/v1"},
        {"localhost:1234/", "http://localhost:1234/v1"},
        {"127.0.0.1/v1/", "http://127.0.0.1/v1"},
        {"[::1]:8080", "http://[::1]:8080/v1"},
        {"api.example.com", "https://api.example.com/v1"},
        {"https://example.com/api/v2/chat/completions", "https://example.com/api/v2"},
        {"https://example.com/chat/completions?v=1", "https://example.com"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(server) struct server server = {&provider_openai};
        server_set_url(&server, rows[i][0]);
        assert_string_equal(server.base_url, rows[i][1]);
    }
}

TEST(a_capture_keeps_both_ends_however_the_output_is_split) {
    static const struct {
        const char *name, *output, *want;
    } rows[] = {
        {"just fits", "123456789abc", "123456789abc"},
        {"one too many", "123456789abcd", "123456\n[2 bytes left out!]\n9abcd"},
        {"between lines", "a\nbb\ncccccccc\ndd\ne\n", "a\nbb\n[9 bytes left out!]\ndd\ne\n"},
        {"between characters",
         "1234\xe2\x82\xac\xe2\x82\xac\xe2\x82\xac"
         "5678",
         "1234\n[9 bytes left out!]\n5678"},
        {"colours", "\033[1;31mno\033[m", "no"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        for (size_t step = 1; step <= strlen(rows[i].output); step++) {
            SCOPED(capture) struct capture capture = CAPTURE_INIT(12);
            SCOPED(buf) struct buf out = BUF_INIT(KIB);
            for (struct span rest = span_of(rows[i].output); rest.len > 0;) {
                capture_add(&capture, span_shift(&rest, step));
            }
            capture_render(&capture, "!", &out);
            expect_text(rows[i].name, &out, rows[i].want);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_printable_can_steer_a_terminal),
        cmocka_unit_test(json_is_repaired_on_its_way_in),
        cmocka_unit_test(urls_are_taken_as_people_type_them),
        cmocka_unit_test(a_capture_keeps_both_ends_however_the_output_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
