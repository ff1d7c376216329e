#include "core/mem.h"
#include "unit.h"
#include "wire/dns.h"

#define HEAD "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define EXAMPLE "\7example\3com\0"
#define A "\0\1\0\1"
#define AAAA "\0\x1c\0\1"
#define EDNS "\0\0\x29\x10\0\0\0\0\0\0\0"
#define IGNORED (-1)

static int status_of(struct span packet, struct dns_query *query) {
    return dns_parse(packet, query) ? (int)query->status : IGNORED;
}

TEST(test_a_query_is_read_or_given_its_error) {
    static const struct {
        const char *row;
        struct span packet;
        int status;
        bool wants_address;
        const char *name;
    } rows[] = {
        {"plain", BYTES(HEAD EXAMPLE A), DNS_OK, true, "example.com"},
        {"mixed case", BYTES(HEAD "\7eXAMple\3Com\0" A), DNS_OK, true, "example.com"},
        {"with EDNS", BYTES(HEAD EXAMPLE A EDNS), DNS_OK, true, "example.com"},
        {"one label", BYTES(HEAD "\2db\0" A), DNS_OK, true, "db"},
        {"digits and marks", BYTES(HEAD "\0011\3_x-\4test\0" A), DNS_OK, true, "1._x-.test"},
        {"IPv6", BYTES(HEAD EXAMPLE AAAA), DNS_OK, false, "example.com"},
        {"another class", BYTES(HEAD EXAMPLE "\0\1\0\3"), DNS_OK, false, "example.com"},
        {"the root", BYTES(HEAD "\0" A), DNS_NO_SUCH_NAME},
        {"an address", BYTES(HEAD "\003127\0011\0" A), DNS_NO_SUCH_NAME},
        {"a dot in a label", BYTES(HEAD "\3a.b\4test\0" A), DNS_NO_SUCH_NAME},
        {"a NUL in a label", BYTES(HEAD "\3a\0b\4test\0" A), DNS_NO_SUCH_NAME},
        {"an escape", BYTES(HEAD "\2\33[\4test\0" A), DNS_NO_SUCH_NAME},
        {"not ASCII", BYTES(HEAD "\2\xc3\xa9\4test\0" A), DNS_NO_SUCH_NAME},
        {"a pointer to itself", BYTES(HEAD "\xc0\x0c" A), DNS_MALFORMED},
        {"no question", BYTES("\0\0\1\0\0\0\0\0\0\0\0\0" EXAMPLE A), DNS_MALFORMED},
        {"two questions", BYTES("\0\0\1\0\0\2\0\0\0\0\0\0" EXAMPLE A EXAMPLE A), DNS_MALFORMED},
        {"an update", BYTES("\0\0\x28\0\0\1\0\0\0\0\0\0" EXAMPLE A), DNS_NOT_IMPLEMENTED},
        {"an answer", BYTES("\0\0\x81\x80\0\1\0\0\0\0\0\0" EXAMPLE A), IGNORED},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct dns_query query = {0};
        expect_number(rows[i].row, status_of(rows[i].packet, &query), rows[i].status);
        if (rows[i].name) {
            expect_bytes(rows[i].row, span_of(query.name), span_of(rows[i].name));
            expect_number(rows[i].row, query.wants_address, rows[i].wants_address);
        }
    }
}

TEST(test_a_query_cut_anywhere_is_never_taken_for_whole) {
    const struct span whole = BYTES(HEAD EXAMPLE A);

    for (size_t len = 0; len < whole.len; len++) {
        SCOPED(mem) char *copy = xmemdup(whole.ptr, len);
        struct dns_query query;
        expect_number("cut", status_of((struct span){copy, len}, &query),
                      len < sizeof HEAD - 1 ? IGNORED : DNS_MALFORMED);
    }
}

TEST(test_labels_and_names_have_their_limits) {
    static const struct {
        const char *row;
        char labels[6];
        int status;
    } rows[] = {
        {"the longest label", {63}, DNS_OK},
        {"a label too long", {64}, DNS_MALFORMED},
        {"the longest name", {63, 63, 63, 61}, DNS_OK},
        {"a name too long", {63, 63, 63, 62}, DNS_MALFORMED},
        {"a label too many", {63, 63, 63, 61, 1}, DNS_MALFORMED},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf packet = BUF_INIT(KIB);
        SCOPED(buf) struct buf answer = BUF_INIT(DNS_MESSAGE_MAX);
        struct dns_query query = {0};
        buf_add(&packet, (struct span)BYTES(HEAD));
        for (const char *size = rows[i].labels; *size; size++) {
            buf_printf(&packet, "%cx%0*d", *size, *size > 1 ? *size - 1 : 1, 0);
        }
        buf_add(&packet, (struct span)BYTES("\0" A));
        expect_number(rows[i].row, status_of(buf_span(&packet), &query), rows[i].status);
        dns_answer(&query, GUEST_NAMES_ADDRESS, &answer);
        assert_false(answer.overflowed);
    }
}

TEST(test_an_answer_repeats_the_question_as_it_came) {
    static const struct {
        const char *row;
        struct span packet;
        uint32_t address;
        struct span want;
    } rows[] = {
        {"an address", BYTES(HEAD "\2Db\0" A EDNS), 0x7f4d0102,
         BYTES("\x12\x34\x85\x80\0\1\0\1\0\0\0\0\2Db\0" A "\xc0\x0c" A "\0\0\0\0\0\4\x7f\x4d\1\2")},
        {"none", BYTES(HEAD EXAMPLE AAAA), 0,
         BYTES("\x12\x34\x85\x80\0\1\0\0\0\0\0\0" EXAMPLE AAAA)},
        {"no such name", BYTES(HEAD "\1!\0" A), 0,
         BYTES("\x12\x34\x85\x83\0\1\0\0\0\0\0\0\1!\0" A)},
        {"malformed", BYTES(HEAD "\7ex"), 0, BYTES("\x12\x34\x85\x81\0\0\0\0\0\0\0\0")},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(buf) struct buf answer = BUF_INIT(DNS_MESSAGE_MAX);
        struct dns_query query;
        assert_true(dns_parse(rows[i].packet, &query));
        dns_answer(&query, rows[i].address, &answer);
        expect_bytes(rows[i].row, buf_span(&answer), rows[i].want);
    }
}

TEST(test_no_damaged_query_yields_a_name_that_is_unsafe_to_show) {
    const struct span whole = BYTES(HEAD EXAMPLE A EDNS);
    unsigned seed = 1, names = 0;

    for (int round = 0; round < 50000; round++) {
        SCOPED(mem) char *packet = xmemdup(whole.ptr, whole.len);
        struct dns_query query;
        for (int i = 0; i < 2; i++) {
            packet[(size_t)rand_r(&seed) % whole.len] = (char)rand_r(&seed);
        }
        if (status_of((struct span){packet, whole.len}, &query) == DNS_OK) {
            assert_int_equal(strspn(query.name, "abcdefghijklmnopqrstuvwxyz0123456789-_."),
                             query.question.len - 6);
            names++;
        }
    }
    assert_true(names > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_query_is_read_or_given_its_error),
        cmocka_unit_test(test_a_query_cut_anywhere_is_never_taken_for_whole),
        cmocka_unit_test(test_labels_and_names_have_their_limits),
        cmocka_unit_test(test_an_answer_repeats_the_question_as_it_came),
        cmocka_unit_test(test_no_damaged_query_yields_a_name_that_is_unsafe_to_show),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
