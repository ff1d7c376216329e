#include "unit.h"

#include "gate/policy.h"
#include "gate/refusal.h"

#define ALLOWED VERDICT_ALLOWED
#define UNLISTED VERDICT_UNLISTED
#define DENIED VERDICT_DENIED
#define PRIVATE VERDICT_PRIVATE

static struct policy policy_of(enum network_mode mode, const char *rules) {
    struct policy policy = {.mode = mode};
    struct span rest = span_of(rules), text;
    struct rule rule;
    struct err e;

    while (span_split(&rest, ' ', &text)) {
        if (rule_parse(text, &rule, &e) < 0) {
            fail_msg("%s", e.msg);
        }
        policy_add(&policy, &rule);
    }
    return policy;
}

static struct target target_of(const char *text) {
    struct target target = {0};

    if (!target_parse(span_of(text), 443, &target)) {
        fail_msg("%s is no target", text);
    }
    return target;
}

static enum verdict judge(enum network_mode mode, const char *rules, const char *text) {
    SCOPED(policy) struct policy policy = policy_of(mode, rules);
    struct target target = target_of(text);

    return policy_judge(&policy, &target);
}

TEST(every_spelling_of_a_host_comes_to_one) {
    static const struct {
        struct span text;
        const char *want; /* "" if it is refused */
    } rows[] = {
        {BYTES("Example.COM"), "example.com:443"},
        {BYTES("example.com.:80"), "example.com:80"},
        {BYTES("_srv.a-b.test"), "_srv.a-b.test:443"},
        {BYTES("2130706433"), "127.0.0.1:443"},
        {BYTES("0x7F.1"), "127.0.0.1:443"},
        {BYTES("0177.0.0.01."), "127.0.0.1:443"},
        {BYTES("[::ffff:7f00:1]:1"), "127.0.0.1:1"},
        {BYTES("[0:0::1]:65535"), "[::1]:65535"},
        {BYTES(""), ""},
        {BYTES("."), ""},
        {BYTES("example.com.."), ""},
        {BYTES("a..test"), ""},
        {BYTES("example.com:"), ""},
        {BYTES("example.com:0"), ""},
        {BYTES("example.com:65536"), ""},
        {BYTES("example.com:+80"), ""},
        {BYTES("::1"), ""},
        {BYTES("[example.com]"), ""},
        {BYTES("[fe80::1%eth0]"), ""},
        {BYTES("1.2.3.4.5"), ""},
        {BYTES("256.0.0.1"), ""},
        {BYTES("127.0.0.1 .example.com"), ""},
        {BYTES("evil.test\0.example.com"), ""},
        {BYTES("evil.test#.example.com"), ""},
        {BYTES("example.com@evil.test"), ""},
        {BYTES("ex\xc3\xa4mple.com"), ""},
        {BYTES("\x1b[2J.test"), ""},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct target target;
        bool is_good = target_parse(rows[i].text, 443, &target);
        expect_bytes(rows[i].text.ptr, span_of(is_good ? TARGET_TEXT(&target) : ""),
                     span_of(rows[i].want));
    }
}

TEST(names_and_labels_have_their_limits) {
    char name[NETWORK_NAME_MAX + 1];
    struct target target = {0};

    memset(name, 'a', sizeof name);
    assert_true(target_set_host(&target, (struct span){name, 63}));
    assert_false(target_set_host(&target, (struct span){name, 64}));
    name[63] = name[127] = name[191] = '.';
    assert_true(target_set_host(&target, (struct span){name, NETWORK_NAME_MAX}));
    assert_false(target_set_host(&target, (struct span){name, NETWORK_NAME_MAX + 1}));
}

TEST(a_rule_that_could_be_misread_is_an_error) {
    static const char *const rows[] = {
        "",
        "!",
        "*.",
        "*example.com",
        "a.*.com",
        "*.10.0.0.1",
        "10.1",
        "010.0.0.1",
        "10.0.0.0/33",
        "fd00::/129",
        "10.0.0.0/",
        "example.com/8",
        "example.com:",
        "example.com:0",
        "example.com:9-8",
        "example.com:http",
        "https://example.com",
        "a.test,b.test",
        "a.test b.test",
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        expect_number(rows[i], rule_parse(span_of(rows[i]), &(struct rule){0}, &(struct err){0}),
                      -EINVAL);
    }
}

TEST(rules_allow_what_they_say_and_no_more) {
    static const struct {
        const char *rules, *target;
        enum verdict want;
    } rows[] = {
        {"", "example.com", UNLISTED},
        {"example.com", "EXAMPLE.com.:80", ALLOWED},
        {"example.com", "example.com:443", ALLOWED},
        {"example.com", "example.com:22", UNLISTED},
        {"example.com", "www.example.com", UNLISTED},
        {"example.com", "example.com.evil.test", UNLISTED},
        {"example.com:22", "example.com:22", ALLOWED},
        {"example.com:22", "example.com:443", UNLISTED},
        {"example.com:8000-8009", "example.com:8009", ALLOWED},
        {"example.com:8000-8009", "example.com:8010", UNLISTED},
        {"example.com:*", "example.com:65535", ALLOWED},
        {"*.example.com", "a.b.example.com", ALLOWED},
        {"*.example.com", "example.com", UNLISTED},
        {"*.example.com", "badexample.com", UNLISTED},
        {"*", "203.0.113.9", ALLOWED},
        {"*", "example.com:22", UNLISTED},
        {"203.0.113.0/25", "203.0.113.127", ALLOWED},
        {"203.0.113.0/25", "203.0.113.128", UNLISTED},
        {"203.0.113.0/25", "example.com", UNLISTED},
        {"2001:db8::/32:22", "[2001:db8::7]:22", ALLOWED},
        {"::/0", "203.0.113.9", UNLISTED},
        {"*.example.com !a.example.com", "a.example.com", DENIED},
        {"!*.example.com a.example.com:22", "a.example.com:22", DENIED},
        {"example.com !example.com:80", "example.com:443", ALLOWED},
        {"* !203.0.113.0/24", "[64:ff9b::cb00:7109]", DENIED},
        {"10.0.0.0/8:5432", "10.1.2.3:5432", ALLOWED},
        {"10.0.0.0/8:5432", "10.1.2.3:22", PRIVATE},
        {"[::1]:8080", "[::1]:8080", ALLOWED},
        {"host.hutch.internal:5432", "host.hutch.internal:5432", ALLOWED},
        {"host.hutch.internal:5432", "host.hutch.internal:22", PRIVATE},
        {"host.hutch.internal:5432", "127.0.0.1:5432", PRIVATE},
        {"*:* *.internal:*", "host.hutch.internal:22", PRIVATE},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        char row[256];
        snprintf(row, sizeof row, "%s under \"%s\"", rows[i].target, rows[i].rules);
        expect_number(row, judge(NETWORK_ASK, rows[i].rules, rows[i].target), rows[i].want);
    }
}

TEST(modes_come_before_rules_but_after_denial) {
    assert_int_equal(judge(NETWORK_NONE, "example.com", "example.com"), VERDICT_OFFLINE);
    assert_int_equal(judge(NETWORK_EXTERNAL, "example.com", "example.com"), VERDICT_OFFLINE);
    assert_int_equal(judge(NETWORK_OPEN, "", "example.com:22"), ALLOWED);
    assert_int_equal(judge(NETWORK_OPEN, "!example.com", "example.com:22"), DENIED);
    assert_int_equal(judge(NETWORK_OPEN, "", "host.hutch.internal:80"), PRIVATE);
}

TEST(no_open_network_or_wide_rule_reaches_a_private_address) {
    static const char *const rows[] = {
        "0.0.0.0",
        "0",
        "0.1.2.3",
        "127.0.0.1",
        "127.1",
        "127.255.255.254",
        "2130706433",
        "0x7f000001",
        "017700000001",
        "10.0.0.0",
        "10.255.255.255",
        "172.16.0.0",
        "172.31.255.255",
        "192.168.0.1",
        "169.254.169.254",
        "0xa9.254.43518",
        "100.64.0.0",
        "100.100.100.200",
        "168.63.129.16",
        "192.0.0.192",
        "198.19.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "[::]",
        "[::1]",
        "[::127.0.0.1]",
        "[::ffff:127.0.0.1]",
        "[::ffff:a9fe:a9fe]",
        "[::ffff:0:10.0.0.1]",
        "[64:ff9b::10.0.0.1]",
        "[64:ff9b:1::1]",
        "[2002:7f00:1::]",
        "[2001:0:1::1]",
        "[fc00::1]",
        "[fd00:ec2::254]",
        "[fe80::1]",
        "[fec0::1]",
        "[ff02::1]",
    };
    SCOPED(policy)
    struct policy policy = policy_of(NETWORK_OPEN, "*:* 0.0.0.0/0:* ::/0:* example.com");
    struct target name = target_of("example.com");

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct target target = target_of(rows[i]);
        expect_number(rows[i], policy_judge(&policy, &target), PRIVATE);
        expect_number(rows[i], policy_judge_address(&policy, &name, &target.address, false),
                      PRIVATE);
    }
}

TEST(the_neighbours_of_private_blocks_are_public) {
    static const char *const rows[] = {
        "9.255.255.255",
        "11.0.0.0",
        "100.63.255.255",
        "100.128.0.0",
        "126.255.255.255",
        "128.0.0.0",
        "169.253.255.255",
        "172.15.255.255",
        "172.32.0.0",
        "192.169.0.0",
        "223.255.255.255",
        "[2001:db8::1]",
        "[64:ff9b::203.0.113.9]",
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        expect_number(rows[i], judge(NETWORK_OPEN, "", rows[i]), ALLOWED);
    }
}

TEST(an_allowed_name_is_judged_again_by_where_it_leads) {
    static const struct {
        const char *rules, *address;
        bool is_own;
        enum verdict want;
    } rows[] = {
        {"example.com", "203.0.113.9", false, ALLOWED},
        {"example.com !203.0.113.0/24", "203.0.113.9", false, DENIED},
        {"example.com", "203.0.113.9", true, PRIVATE},
        {"example.com 203.0.113.0/24", "203.0.113.9", true, PRIVATE},
        {"example.com 203.0.113.9", "203.0.113.9", true, ALLOWED},
        {"example.com 10.0.0.0/8", "10.1.2.3", false, ALLOWED},
        {"example.com 10.0.0.0/8:22", "10.1.2.3", false, PRIVATE},
    };
    struct target name = target_of("example.com");

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(policy) struct policy policy = policy_of(NETWORK_ASK, rows[i].rules);
        struct address address = target_of(rows[i].address).address;
        expect_number(rows[i].rules, policy_judge_address(&policy, &name, &address, rows[i].is_own),
                      rows[i].want);
    }
}

TEST(a_connection_may_ask_only_for_the_host_that_was_judged) {
    SCOPED(policy) struct policy policy = policy_of(NETWORK_ASK, "a.test b.test 203.0.113.9");
    struct target name = target_of("a.test"), address = target_of("203.0.113.9");

    assert_true(policy_accepts_claim(&policy, &name, span_of("A.test.")));
    assert_false(policy_accepts_claim(&policy, &name, span_of("b.test")));
    assert_false(policy_accepts_claim(&policy, &name, span_of("")));
    assert_true(policy_accepts_claim(&policy, &address, span_of("b.test")));
    assert_false(policy_accepts_claim(&policy, &address, span_of("c.test")));
}

TEST(the_cure_that_a_refusal_names_lets_it_through) {
    static const char *const rows[] = {
        "example.com:80", "example.com:22", "203.0.113.9:443",        "[2001:db8::1]:80",
        "10.0.0.1:80",    "[fe80::1]:22",   "[64:ff9b::10.0.0.1]:80", "host.hutch.internal:80",
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct target target = target_of(rows[i]);
        struct fate fate = refusal_of(&target, judge(NETWORK_ASK, "", rows[i]), NULL);
        expect_number(rows[i], judge(NETWORK_ASK, fate.cure, rows[i]), ALLOWED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_host_comes_to_one),
        cmocka_unit_test(names_and_labels_have_their_limits),
        cmocka_unit_test(a_rule_that_could_be_misread_is_an_error),
        cmocka_unit_test(rules_allow_what_they_say_and_no_more),
        cmocka_unit_test(modes_come_before_rules_but_after_denial),
        cmocka_unit_test(no_open_network_or_wide_rule_reaches_a_private_address),
        cmocka_unit_test(the_neighbours_of_private_blocks_are_public),
        cmocka_unit_test(an_allowed_name_is_judged_again_by_where_it_leads),
        cmocka_unit_test(a_connection_may_ask_only_for_the_host_that_was_judged),
        cmocka_unit_test(the_cure_that_a_refusal_names_lets_it_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
