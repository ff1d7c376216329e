#include "unit.h"

#include "config/option.h"
#include "gate/accord.h"
#include "workspace/record.h"

#define HEAD "hutch workspace 1\nname=dev\nproject=/p\nruntime=native\nimage=host\n"

/* What format 1 looks like must never change. */
TEST(a_record_of_format_1_is_read_and_written_byte_for_byte) {
    static const char text[] = "hutch workspace 1\n"
                               "name=dev\n"
                               "project=/home/ada/100%25%0A\xff\n"
                               "runtime=docker\n"
                               "image=ubuntu:24.04\n"
                               "created=1767276135\n"
                               "engine=far\n"
                               "--mount=rw\n"
                               "--setup=a=1%0Aend%0A\n"
                               "end\n";
    SCOPED(record) struct record record = {0};
    SCOPED(buf) struct buf again = BUF_INIT(RECORD_MAX);
    struct err e;

    assert_int_equal(record_parse(span_of(text), &record, &e), 0);
    assert_string_equal(record.project, "/home/ada/100%\n\xff");
    assert_true(record.is_far);
    assert_int_equal(record.created_s, 1767276135);
    assert_string_equal(strv_getenv(&record.options, "setup"), "a=1\nend\n");
    assert_true(record_write(&record, &again));
    expect_text("written again", &again, text);

    for (size_t len = 0; len < strlen(text); len++) {
        assert_int_equal(record_parse((struct span){text, len}, &(struct record){0}, &e),
                         RECORD_DAMAGED);
    }
}

TEST(other_records_are_refused) {
    static const struct {
        const char *name;
        struct span text;
        int want;
    } rows[] = {
        {"the least", BYTES(HEAD "end\n"), 0},
        {"a later format", BYTES("hutch workspace 2\n{}"), RECORD_TOO_NEW},
        {"format 0", BYTES("hutch workspace 0\nend\n"), RECORD_DAMAGED},
        {"no name", BYTES("hutch workspace 1\nend\n"), RECORD_DAMAGED},
        {"two names", BYTES(HEAD "name=x\nend\n"), RECORD_DAMAGED},
        {"an unknown line", BYTES(HEAD "colour=red\nend\n"), RECORD_DAMAGED},
        {"no value", BYTES(HEAD "--mount\nend\n"), RECORD_DAMAGED},
        {"half an escape", BYTES(HEAD "--user=%4\nend\n"), RECORD_DAMAGED},
        {"an escaped NUL", BYTES(HEAD "--user=a%00\nend\n"), RECORD_DAMAGED},
        {"a NUL", BYTES(HEAD "--user=a\0b\nend\n"), RECORD_DAMAGED},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(record) struct record record = {0};
        expect_number(rows[i].name, record_parse(rows[i].text, &record, &(struct err){0}),
                      rows[i].want);
    }
}

TEST(a_name_is_safe_as_part_of_a_path) {
    static const char *const good[] = {"a", "9", "Dev_1.2-x", "ALL"};
    static const char *const bad[] = {"", ".", "..", "-x", "a/b", "a:b", "a b", "\xc3\xa9", "all"};
    char longest[66] = "";
    struct err e;

    for (size_t i = 0; i < COUNT(good); i++) {
        expect_number(good[i], option_check_workspace(good[i], &e), 0);
    }
    for (size_t i = 0; i < COUNT(bad); i++) {
        expect_number(bad[i], option_check_workspace(bad[i], &e), -EINVAL);
    }
    memset(longest, 'x', 64);
    assert_int_equal(option_check_workspace(longest, &e), 0);
    longest[64] = 'x';
    assert_int_equal(option_check_workspace(longest, &e), -EINVAL);
}

#define RULES(...) .rules = {(char *[]){__VA_ARGS__}, COUNT(((char *[]){__VA_ARGS__}))}
#define SECRET(value, hosts) .secret_count = 1, .secrets = {{"T", "p", value, hosts}}
#define PORT(host, inside) .port_count = 1, .ports = {{host, inside}}

static const struct gate_spec running = {NETWORK_OPEN,
                                         RULES("a.test", "!b.test"),
                                         SECRET("value", "a.test"),
                                         PORT(80, 300),
                                         .proxy = {"", "http://me:pw@p.test", "x"},
                                         .ca_file = "/ca.pem"};

/* As the codec leaves it. */
static struct wish with_no_null(struct wish wish) {
    const char **texts[] = {&wish.gate.proxy.http, &wish.gate.proxy.https, &wish.gate.proxy.bypass,
                            &wish.gate.ca_file};

    for (size_t i = 0; i < COUNT(texts); i++) {
        *texts[i] = *texts[i] ? *texts[i] : "";
    }
    return wish;
}

TEST(what_a_newcomer_names_must_be_as_it_says) {
    const struct {
        struct wish wish;
        const char *refusal;
    } rows[] = {
        {{{NETWORK_ASK}}, ""},
        {{running, true, true}, ""},
        {{{NETWORK_ASK}, .names_mode = true}, "with --net open, not --net ask"},
        {{{RULES("!b.test")}}, ""},
        {{{RULES("a.test", "b.test")}}, "without --allow b.test, which `hutch net` can add"},
        {{{RULES("!a.test")}}, "without --deny a.test, which `hutch net` can add"},
        {{{SECRET("value", "c.test")}}, "without --secret T@c.test"},
        {{{SECRET("other", "a.test")}}, "with another value of the secret $T"},
        {{{PORT(0, 300)}}, ""},
        {{{PORT(81, 300)}}, "without --publish 81:300"},
        {{.names_proxy = true}, "with another --proxy or --no-proxy"},
        {{{.ca_file = "/other.pem"}}, "without --ca-file /other.pem"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct wish wish = with_no_null(rows[i].wish);
        struct err e = {0};
        expect_number(rows[i].refusal, accord_check(&running, &wish, &e),
                      *rows[i].refusal ? ACCORD_REFUSED : 0);
        assert_string_equal(e.msg, rows[i].refusal);
    }
}

TEST(a_newcomer_is_shown_the_excess_and_nothing_secret) {
    SCOPED(buf) struct buf sent = BUF_INIT(MIB);
    SCOPED(buf) struct buf excess = BUF_INIT(MIB);
    struct gate_spec shown = accord_conceal(&running);

    assert_true(gate_spec_code(ENCODE_TO(&sent), &shown));
    assert_null(memmem(sent.ptr, sent.len, "value", 5));
    assert_null(memmem(sent.ptr, sent.len, ":pw@", 4));

    accord_list_excess(&shown, &running, &excess);
    expect_text("the same", &excess, "");
    accord_list_excess(&shown, &(struct gate_spec){NETWORK_ASK}, &excess);
    expect_text("the default", &excess,
                " --net open --allow a.test --secret T@a.test --publish 80:300");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_of_format_1_is_read_and_written_byte_for_byte),
        cmocka_unit_test(other_records_are_refused),
        cmocka_unit_test(a_name_is_safe_as_part_of_a_path),
        cmocka_unit_test(what_a_newcomer_names_must_be_as_it_says),
        cmocka_unit_test(a_newcomer_is_shown_the_excess_and_nothing_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
