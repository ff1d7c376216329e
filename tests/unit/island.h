/*
 * island.h - a loop and a name server, for tests that the script `island` runs.
 *
 * There, 203.0.113.0/24 stands for the internet, and 198.51.100.1, 198.51.100.2 and 2001:db8::1 are
 * the machine's own. The name server gives 203.0.113.9 for names that start with "known" or end in
 * ".corp.test", never answers about those that start with "slow", and knows no others.
 */
#pragma once

#include <uv.h>

#include "core/strv.h"
#include "gate/target.h"

extern struct island {
    uv_loop_t loop;
    struct strv questions; /* each name whose IPv4 address was asked for */
} island;

/* Round each test. The second fails if the test has left anything on the loop. */
int island_open(void **state);
int island_close(void **state);
#define ISLAND_TEST(name) cmocka_unit_test_setup_teardown(name, island_open, island_close)

/* One turn of the loop and of the name server. */
void island_turn(void);

/* Has each timer that is running go off at the next turn. */
void island_expire_timers(void);

struct target island_target(const char *text);
void island_expect_address(const struct address *got, const char *want);

/* Of a folder such as /proc/self/fd. */
size_t island_count_entries(const char *folder);
