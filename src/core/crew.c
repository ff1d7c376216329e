#include "core/crew.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "core/mem.h"

#define RUN_MAX 256

struct crew {
    size_t count, run;
    atomic_size_t next;
    atomic_bool failed;
    int (*work)(struct hand *hand, void *context, struct err *e);
    void *context;
    struct err *failure; /* the first */
};

unsigned crew_size(unsigned most) {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) < 0 ? most : MIN((unsigned)CPU_COUNT(&set), most);
}

static void lend_hand(struct crew *crew, bool is_caller) {
    struct hand hand = {crew, is_caller};
    struct err e;

    if (crew->work(&hand, crew->context, &e) < 0 && !atomic_exchange(&crew->failed, true)) {
        *crew->failure = e;
    }
}

static void *run_thread(void *crew) {
    lend_hand(crew, false);
    return NULL;
}

int crew_run(size_t count, unsigned threads,
             int (*work)(struct hand *hand, void *context, struct err *e), void *context,
             struct err *e) {
    struct crew crew = {count, MIN(count / 64 + 1, RUN_MAX), 0, false, work, context, e};
    SCOPED(mem) pthread_t *others = xcalloc(threads, sizeof *others);
    unsigned started = 0;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (started + 1 < threads &&
           pthread_create(&others[started], NULL, run_thread, &crew) == 0) {
        started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    lend_hand(&crew, true);
    while (started > 0) {
        pthread_join(others[--started], NULL);
    }
    return crew.failed ? e->code : 0;
}

bool crew_next(struct hand *hand, size_t *out) {
    struct crew *crew = hand->crew;

    if (hand->next >= hand->end) {
        hand->next = atomic_fetch_add(&crew->next, crew->run);
        hand->end = MIN(hand->next + crew->run, crew->count);
    }
    *out = hand->next;
    return hand->next++ < hand->end && !crew->failed;
}

bool crew_has_failed(const struct hand *hand) {
    return hand->crew->failed;
}
