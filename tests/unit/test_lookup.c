#include "gate/lookup.h"
#include "island.h"
#include "unit.h"

struct query {
    struct lookup lookup;
    char name[32];
    struct addresses found;
    int answers;
    struct err failure;
};

static void on_done(void *context, const struct addresses *found, const struct err *failure) {
    struct query *query = context;

    query->answers++;
    if (found) {
        query->found = *found;
    } else {
        query->failure = *failure;
    }
}

PRINTF(3) static void start(struct lookups *lookups, struct query *query, const char *format, ...) {
    va_list args;

    *query = (struct query){.lookup = {.name = query->name, .done = on_done, .context = query}};
    va_start(args, format);
    vsnprintf(query->name, sizeof query->name, format, args);
    va_end(args);
    lookup_start(lookups, &query->lookup);
}

static void await(const struct query *query) {
    while (query->answers == 0) {
        island_turn();
    }
    assert_int_equal(query->answers, 1);
}

/* It comes first, since it counts threads. */
TEST(threads_and_the_cache_are_bounded) {
    static struct query queries[LOOKUP_CACHE_MAX + 10];
    struct lookups *lookups = lookups_new(&island.loop);
    size_t threads = island_count_entries("/proc/self/task"), cached = 0;

    for (size_t i = 0; i < COUNT(queries); i++) {
        start(lookups, &queries[i], "known%zu.test", i);
    }
    assert_int_equal(island_count_entries("/proc/self/task") - threads, LOOKUP_THREADS_MAX);
    for (size_t i = 0; i < COUNT(queries); i++) {
        await(&queries[i]);
        island_expect_address(queries[i].found.items, "203.0.113.9");
    }
    for (size_t i = 0; i < COUNT(queries); i++) {
        start(lookups, &queries[i], "known%zu.test", i);
        cached += (size_t)queries[i].answers;
    }
    assert_int_equal(cached, LOOKUP_CACHE_MAX);
    for (size_t i = 0; i < COUNT(queries); i++) {
        await(&queries[i]);
    }
    lookups_free(lookups);
}

TEST(one_question_serves_all_until_it_expires) {
    static const struct {
        const char *name;
        uint64_t keep_ms;
    } rows[] = {{"known.test", LOOKUP_KEEP_MS}, {"missing.test", LOOKUP_KEEP_FAILURE_MS}};
    struct lookups *lookups = lookups_new(&island.loop);
    struct query cancelled, first, second;

    for (size_t i = 0; i < COUNT(rows); i++) {
        start(lookups, &cancelled, "%s", rows[i].name);
        start(lookups, &first, "%s", rows[i].name);
        start(lookups, &second, "%s", rows[i].name);
        lookup_cancel(lookups, &cancelled.lookup);
        await(&first);
        assert_true(second.answers == 1 && cancelled.answers == 0);
        start(lookups, &first, "%s", rows[i].name);
        assert_int_equal(first.answers, 1);
        assert_int_equal(island.questions.count, 2 * i + 1);

        island.loop.time += rows[i].keep_ms;
        start(lookups, &first, "%s", rows[i].name);
        await(&first);
        assert_int_equal(island.questions.count, 2 * i + 2);
    }
    lookups_free(lookups);
}

TEST(only_a_name_without_dots_goes_through_the_search_list) {
    struct lookups *lookups = lookups_new(&island.loop);
    struct query query;

    start(lookups, &query, "example.com");
    await(&query);
    island_expect_address(query.found.items, "203.0.113.1");

    start(lookups, &query, "www.example.com");
    await(&query);
    assert_string_equal(query.failure.msg, "no such name is known");
    assert_int_equal(island.questions.count, 1);

    start(lookups, &query, "wiki");
    await(&query);
    island_expect_address(query.found.items, "203.0.113.9");
    assert_true(strv_has(&island.questions, "wiki.corp.test"));
    lookups_free(lookups);
}

TEST(the_families_take_turns) {
    struct lookups *lookups = lookups_new(&island.loop);
    struct query query;
    uint32_t ipv4;

    start(lookups, &query, "two.test");
    await(&query);
    assert_int_equal(query.found.count, 3);
    assert_true(address_to_ipv4(&query.found.items[0], &ipv4) !=
                address_to_ipv4(&query.found.items[1], &ipv4));
    lookups_free(lookups);
}

TEST(a_stalled_lookup_holds_up_neither_others_nor_the_end) {
    struct lookups *lookups = lookups_new(&island.loop);
    struct query slow, quick;

    start(lookups, &slow, "slow.test");
    start(lookups, &quick, "known.test");
    await(&quick);
    assert_int_equal(slow.answers, 0);
    lookup_cancel(lookups, &slow.lookup);
    lookups_free(lookups);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ISLAND_TEST(threads_and_the_cache_are_bounded),
        ISLAND_TEST(one_question_serves_all_until_it_expires),
        ISLAND_TEST(only_a_name_without_dots_goes_through_the_search_list),
        ISLAND_TEST(the_families_take_turns),
        ISLAND_TEST(a_stalled_lookup_holds_up_neither_others_nor_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
