#include "serve/turnstile.h"
#include "unit.h"

struct visitor {
    struct turnstile *turnstile;
    struct ticket ticket;
    pthread_t thread;
    unsigned company; /* how many were inside with it */
};

static void *visit_alone(void *context) {
    struct visitor *visitor = context;

    turnstile_be_alone(visitor->turnstile, &visitor->ticket);
    visitor->company = visitor->turnstile->inside - 1;
    turnstile_leave(visitor->turnstile, &visitor->ticket);
    return NULL;
}

/* If they could not be inside together, this would hang. */
TEST(sharers_overlap_and_can_each_be_alone_in_turn) {
    struct turnstile turnstile = TURNSTILE_INIT;
    struct visitor visitors[TURNSTILE_SHARERS_MAX];

    for (size_t i = 0; i < COUNT(visitors); i++) {
        visitors[i].turnstile = &turnstile;
        turnstile_join(&turnstile, &visitors[i].ticket, true);
    }
    for (size_t i = COUNT(visitors); i-- > 0;) {
        assert_int_equal(turnstile_enter(&turnstile, &visitors[i].ticket, NULL, &(struct err){0}),
                         0);
    }
    for (size_t i = 0; i < COUNT(visitors); i++) {
        pthread_create(&visitors[i].thread, NULL, visit_alone, &visitors[i]);
    }
    for (size_t i = 0; i < COUNT(visitors); i++) {
        pthread_join(visitors[i].thread, NULL);
        assert_int_equal(visitors[i].company, 0);
    }
    assert_null(turnstile.first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sharers_overlap_and_can_each_be_alone_in_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
