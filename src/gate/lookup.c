#include "gate/lookup.h"

#include <netdb.h>
#include <pthread.h>
#include <resolv.h>

#include "core/fd.h"
#include "core/mem.h"

struct answer {
    char name[NETWORK_NAME_MAX + 1];
    struct addresses found;
    int failure, system_error; /* getaddrinfo()'s result, and errno for EAI_SYSTEM */
    uint64_t expiry_ms;
};

/* A thread's own. */
struct errand {
    int outbox;
    struct answer answer;
};

struct lookups {
    uv_loop_t *loop;
    uv_poll_t poll;
    int inbox, outbox; /* a socket pair, on which each thread sends one struct answer */
    TAILQ_HEAD(, lookup) waiting;
    char running[LOOKUP_THREADS_MAX][NETWORK_NAME_MAX + 1]; /* "" where there is room */
    struct answer *cache;
    size_t cached;
};

static const struct addrinfo *next_of_family(const struct addrinfo *entry, int family) {
    while (entry && entry->ai_family != family) {
        entry = entry->ai_next;
    }
    return entry;
}

/* The two families take turns, so that a dead route costs one delay and not many. */
static void collect(const struct addrinfo *list, struct addresses *out) {
    const struct addrinfo *next[] = {
        list, next_of_family(list, list->ai_family == AF_INET ? AF_INET6 : AF_INET)};

    for (size_t turn = 0; (next[0] || next[1]) && out->count < ADDRESSES_MAX; turn ^= 1) {
        const struct addrinfo *entry = next[turn];
        if (entry) {
            out->items[out->count++] = address_of_socket(entry->ai_addr);
            next[turn] = next_of_family(entry->ai_next, entry->ai_family);
        }
    }
}

static void *run_errand(void *taken) {
    SCOPED(mem) struct errand *errand = taken;
    SCOPED(fd) int outbox = errand->outbox;
    struct answer *answer = &errand->answer;
    struct addrinfo *list;

    /* An allowed example.com must not turn into example.com.corp.test. A dot at its end would see
     * to that too, but would match nothing in /etc/hosts. Each thread has its own _res. */
    if (strchr(answer->name, '.') && res_init() == 0) {
        _res.options &= ~(unsigned long)RES_DNSRCH;
    }
    answer->failure =
        getaddrinfo(answer->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    answer->system_error = errno;
    if (answer->failure == 0) {
        collect(list, &answer->found);
        freeaddrinfo(list);
    }
    while (send(outbox, answer, sizeof *answer, MSG_NOSIGNAL) < 0 && errno == EINTR) {
    }
    return NULL;
}

static void explain(const struct answer *answer, struct err *e) {
    if (answer->failure == EAI_NONAME || answer->failure == EAI_NODATA) {
        err_set(e, -EHOSTUNREACH, "no such name is known");
    } else if (answer->failure == EAI_AGAIN) {
        err_set(e, -EHOSTUNREACH, "the name cannot be looked up: no name server has an answer");
    } else {
        err_set(e, -EHOSTUNREACH, "the name cannot be looked up: %s",
                answer->failure == EAI_SYSTEM ? strerror(answer->system_error)
                                              : gai_strerror(answer->failure));
    }
}

static void tell(struct lookups *lookups, struct lookup *lookup, const struct answer *answer) {
    struct err failure;

    lookup_cancel(lookups, lookup);
    if (answer->failure) {
        explain(answer, &failure);
        lookup->done(lookup->context, NULL, &failure);
    } else {
        lookup->done(lookup->context, &answer->found, NULL);
    }
}

static struct answer *find_cached(const struct lookups *lookups, const char *name) {
    for (size_t i = 0; i < lookups->cached; i++) {
        if (strcmp(lookups->cache[i].name, name) == 0) {
            return &lookups->cache[i];
        }
    }
    return NULL;
}

/* A full cache loses what would have expired first. */
static struct answer *make_room(struct lookups *lookups) {
    if (lookups->cached < LOOKUP_CACHE_MAX) {
        lookups->cache = xgrow(lookups->cache, lookups->cached, sizeof *lookups->cache);
        return &lookups->cache[lookups->cached++];
    }
    struct answer *oldest = lookups->cache;
    for (size_t i = 1; i < lookups->cached; i++) {
        oldest = lookups->cache[i].expiry_ms < oldest->expiry_ms ? &lookups->cache[i] : oldest;
    }
    return oldest;
}

static void remember(struct lookups *lookups, const struct answer *answer) {
    struct answer *entry = find_cached(lookups, answer->name);

    entry = entry ? entry : make_room(lookups);
    *entry = *answer;
    entry->expiry_ms =
        uv_now(lookups->loop) + (answer->failure ? LOOKUP_KEEP_FAILURE_MS : LOOKUP_KEEP_MS);
}

static char *find_running(struct lookups *lookups, const char *name) {
    for (size_t i = 0; i < COUNT(lookups->running); i++) {
        if (strcmp(lookups->running[i], name) == 0) {
            return lookups->running[i];
        }
    }
    return NULL;
}

static void on_answer(uv_poll_t *poll, int status, int events);

static int open_inbox(struct lookups *lookups) {
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
        return -errno;
    }
    SCOPED(fd) int inbox = pair[0];
    SCOPED(fd) int outbox = pair[1];
    int r = uv_poll_init(lookups->loop, &lookups->poll, inbox);
    if (r < 0) {
        return r;
    }
    lookups->inbox = fd_take(&inbox);
    lookups->outbox = fd_take(&outbox);
    lookups->poll.data = lookups;
    return uv_poll_start(&lookups->poll, UV_READABLE, on_answer);
}

static int start_thread(struct lookups *lookups, const char *name) {
    SCOPED(mem) struct errand *errand = xcalloc(1, sizeof *errand);
    pthread_t thread;

    int r = lookups->inbox < 0 ? open_inbox(lookups) : 0;
    if (r < 0) {
        return r;
    }
    snprintf(errand->answer.name, sizeof errand->answer.name, "%s", name);
    errand->outbox = fcntl(lookups->outbox, F_DUPFD_CLOEXEC, 0);
    if (errand->outbox < 0) {
        return -errno;
    }
    int error = pthread_create(&thread, NULL, run_errand, errand);
    if (error) {
        close(errand->outbox);
        return -error;
    }
    errand = NULL;
    pthread_detach(thread);
    return 0;
}

/* Gives a waiting lookup a thread, if there is room for one. */
static void launch(struct lookups *lookups, struct lookup *lookup) {
    char *room = find_running(lookups, "");

    int r = room ? start_thread(lookups, lookup->name) : 0;
    if (r < 0) {
        tell(lookups, lookup, &(struct answer){.failure = EAI_SYSTEM, .system_error = -r});
    } else if (room) {
        snprintf(room, sizeof *lookups->running, "%s", lookup->name);
    }
}

/* The first that waits for `name` or, if that is NULL, for a thread. A callback may change the
 * queue in any way, so no place in it is kept across one. */
static struct lookup *find_waiting(struct lookups *lookups, const char *name) {
    struct lookup *lookup;

    TAILQ_FOREACH(lookup, &lookups->waiting, queue) {
        if (name ? strcmp(lookup->name, name) == 0 : !find_running(lookups, lookup->name)) {
            break;
        }
    }
    return lookup;
}

static void on_answer(uv_poll_t *poll, int status, int events) {
    struct lookups *lookups = poll->data;
    struct lookup *lookup;
    struct answer answer;

    (void)status, (void)events;
    if (recv(lookups->inbox, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer) {
        return;
    }
    char *slot = find_running(lookups, answer.name);
    assert(slot);
    slot[0] = '\0';
    remember(lookups, &answer);
    while ((lookup = find_waiting(lookups, answer.name))) {
        tell(lookups, lookup, &answer);
    }
    while (find_running(lookups, "") && (lookup = find_waiting(lookups, NULL))) {
        launch(lookups, lookup);
    }
}

void lookup_start(struct lookups *lookups, struct lookup *lookup) {
    const struct answer *cached = find_cached(lookups, lookup->name);

    if (cached && uv_now(lookups->loop) < cached->expiry_ms) {
        tell(lookups, lookup, cached);
        return;
    }
    lookup->is_waiting = true;
    TAILQ_INSERT_TAIL(&lookups->waiting, lookup, queue);
    if (!find_running(lookups, lookup->name)) {
        launch(lookups, lookup);
    }
}

void lookup_cancel(struct lookups *lookups, struct lookup *lookup) {
    if (lookup->is_waiting) {
        lookup->is_waiting = false;
        TAILQ_REMOVE(&lookups->waiting, lookup, queue);
    }
}

struct lookups *lookups_new(uv_loop_t *loop) {
    struct lookups *lookups = xcalloc(1, sizeof *lookups);

    lookups->loop = loop;
    lookups->inbox = lookups->outbox = -1;
    TAILQ_INIT(&lookups->waiting);
    return lookups;
}

static void on_closed(uv_handle_t *poll) {
    struct lookups *lookups = poll->data;

    fd_drop(&lookups->inbox);
    fd_drop(&lookups->outbox);
    free(lookups->cache);
    free(lookups);
}

void lookups_free(struct lookups *lookups) {
    assert(TAILQ_EMPTY(&lookups->waiting));
    if (lookups->inbox < 0) {
        free(lookups);
    } else {
        uv_close((uv_handle_t *)&lookups->poll, on_closed);
    }
}
