#include "unit.h"

#include "core/mem.h"
#include "image/limits.h"
#include "image/reference.h"
#include "image/registry/challenge.h"
#include "image/tar.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(test_a_name_is_read_as_docker_reads_it) {
    static const struct {
        const char *text, *registry, *repository, *shortest;
    } rows[] = {
        {"debian", "docker.io", "library/debian", "debian:latest"},
        {"index.docker.io/library/debian:12", "docker.io", "library/debian", "debian:12"},
        {"docker.io/a/b_c__d--e.f:V_1.-", "docker.io", "a/b_c__d--e.f", "a/b_c__d--e.f:V_1.-"},
        {"library/a/b", "docker.io", "library/a/b", "library/a/b:latest"},
        {"docker.io/a.test/b", "docker.io", "a.test/b", "docker.io/a.test/b:latest"},
        {"localhost:5000", "docker.io", "library/localhost", "localhost:5000"},
        {"localhost/a", "localhost", "a", "localhost/a:latest"},
        {"a.test:5000/library/b", "a.test:5000", "library/b", "a.test:5000/library/b:latest"},
        {"[::1]:5000/a:1", "[::1]:5000", "a", "[::1]:5000/a:1"},
        {"a:1@sha256:" HEX, "docker.io", "library/a", "a@sha256:" HEX},
        {"a@sha512:" HEX HEX, "docker.io", "library/a", "a@sha512:" HEX HEX},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(reference) struct reference got = {0};
        struct err e;
        expect_number(rows[i].text, reference_parse(rows[i].text, &got, &e), 0);
        SCOPED(mem) char *shortest = reference_format(&got);
        assert_string_equal(got.registry, rows[i].registry);
        assert_string_equal(got.repository, rows[i].repository);
        assert_string_equal(shortest, rows[i].shortest);
    }
}

TEST(test_a_name_that_could_change_a_url_or_a_path_is_refused) {
    /* clang-format off */
    static const char *const rows[] = {
        "", "A", "a:", ":1", "a@", "a/", "/a", "a//b", "../a", "a/../b", "a..b", "a___b", "a b",
        "a+b", "a?b", "a:-1", "a:1:2", "a:1\n", ("a:" HEX HEX "0"), (HEX HEX HEX HEX),
        "a@sha256:12", ("a@md5:" HEX), "https://a.test/b", "u@a.test/b", "a.test:0/b", "a.test:x/b",
        "[::1/a", "a.test#/b", "a.test/",
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct reference got = {0};
        struct err e;
        expect_number(rows[i], reference_parse(rows[i], &got, &e), -EINVAL);
    }
}

static const char *or_dash(const char *text) {
    return text ? text : "-";
}

TEST(test_a_challenge_gives_the_parameters_of_bearer) {
    static const struct {
        const char *header, *want;
    } rows[] = {
        {"Bearer realm=\"r\",service=\"s\",scope=\"a:b:pull,push\"", "0 r s a:b:pull,push"},
        {"bearer  REALM = r , error=\"x, realm=y\", service=s", "0 r s -"},
        {"BASIC realm=\"b\"", "1 - - -"},
        {"Basic realm=\"b\", Bearer realm=\"r\\\"\", Other service=o", "1 r\" - -"},
        {"Negotiate YQ==, Bearer realm=\"open\\", "0 open\\ - -"},
        {"=,=\"\" Bearer realm=", "0 - - -"},
        {"", "0 - - -"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(challenge) struct challenge got = {0};
        SCOPED(buf) struct buf text = BUF_INIT(KIB);
        challenge_parse(rows[i].header, &got);
        buf_printf(&text, "%d %s %s %s", got.offers_basic, or_dash(got.realm), or_dash(got.service),
                   or_dash(got.scope));
        expect_text(rows[i].header, &text, rows[i].want);
    }
}

TEST(test_a_budget_ends_at_its_limits) {
    struct budget bytes = {0}, entries = {0};
    struct err e;

    assert_int_equal(budget_spend(&bytes, IMAGE_BYTES_MAX, 0, &e), 0);
    assert_int_equal(budget_spend(&bytes, 1, 0, &e), -EFBIG);
    assert_int_equal(budget_spend(&entries, 0, IMAGE_ENTRIES_MAX, &e), 0);
    assert_int_equal(budget_spend(&entries, 0, 1, &e), -EFBIG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_name_is_read_as_docker_reads_it),
        cmocka_unit_test(test_a_name_that_could_change_a_url_or_a_path_is_refused),
        cmocka_unit_test(test_a_challenge_gives_the_parameters_of_bearer),
        cmocka_unit_test(test_a_budget_ends_at_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
