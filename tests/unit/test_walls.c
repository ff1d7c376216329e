#include "front/walls.h"
#include "unit.h"

#define USER "Uid:\t1000\t1000\t1000\t1000\n"
#define ROOT "Uid:\t0\t0\t0\t0\n"
#define HEAD "Inter-|   Receive\n face |bytes\n"

static int status_of(const struct findings *findings, const char *name) {
    for (size_t i = 0; i < findings->count; i++) {
        if (strcmp(findings->items[i].name, name) == 0) {
            return (int)findings->items[i].status;
        }
    }
    return -1;
}

TEST(test_a_wall_is_on_only_if_proc_shows_it) {
    static const struct {
        const char *layer, *text;
        enum finding_status want;
    } rows[] = {
        {"seccomp", "Seccomp_filters:\t0\nSeccomp:\t2\n", FINDING_OK},
        {"seccomp", "Seccomp:\t0\n", FINDING_FAILED},
        {"seccomp", "Name:\tSeccomp: 2\n", FINDING_SKIPPED},
        {"no_new_privileges", "NoNewPrivs:\t1\n", FINDING_OK},
        {"no_new_privileges", "NoNewPrivs:\t0\n", FINDING_FAILED},
        {"no_new_privileges", "NoNewPrivs:\n", FINDING_SKIPPED},
        {"capabilities", USER "CapPrm:\t0000000000000000\n", FINDING_OK},
        {"capabilities", USER "CapPrm:\t0000000000000001\n", FINDING_FAILED},
        {"capabilities", ROOT "CapPrm:\t000000000000000b\n", FINDING_OK},
        {"capabilities", ROOT "CapPrm:\t000000000020000b\n", FINDING_FAILED},
        {"capabilities", ROOT "CapPrm:\t000000000000100b\n", FINDING_FAILED}, /* NET_ADMIN */
        {"capabilities", USER, FINDING_SKIPPED},
        {"network", HEAD "    lo: 0 0\n", FINDING_OK},
        {"network", HEAD "    lo: 0 0\n tunl0: 0 0\n  sit0: 0 0\n", FINDING_OK},
        {"network", HEAD "    lo: 0 0\n  eth0:12 0\n", FINDING_FAILED},
        {"network", "", FINDING_SKIPPED},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        SCOPED(findings) struct findings findings = {0};
        walls_judge_process(span_of(rows[i].text), &findings);
        walls_judge_network(span_of(rows[i].text), &findings);
        expect_number(rows[i].text, status_of(&findings, rows[i].layer), rows[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_wall_is_on_only_if_proc_shows_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
