#include "guest/sentry.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "wire/message.h"

#define QUIET_MS 1000  /* of being out of reach */
#define GRACE_MS 10000 /* for a policy to take hold */
#define KNOCK_MS 100   /* between attempts at first; later, twice as long each time */
#define KNOCK_MAX_MS 30000
#define TARGETS_MAX 2
#define ATTEMPTS_MAX 24 /* that are kept waiting for a late answer */

#define WAY_OUT "or accept the cluster's network with --net cluster"

struct target {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
    char name[INET6_ADDRSTRLEN + 8];
};

struct sentry {
    struct target targets[TARGETS_MAX];
    size_t target_count;
    struct pollfd attempts[ATTEMPTS_MAX]; /* a ring; each is for the target of its index, modulo */
    size_t next;
    const struct target *reached; /* by the last knock */
    bool has_route;               /* to any target, at the last knock */
};

_Static_assert(ATTEMPTS_MAX % TARGETS_MAX == 0, "a slot keeps its target");

/* A name cannot be looked up from in here, and is passed over. */
static void add_target(struct sentry *sentry, struct span host, const char *port) {
    struct target *target = &sentry->targets[sentry->target_count];
    uint64_t number = 0;

    host.len -= span_skip(&host, "[") && host.len > 0;
    SCOPED(mem) char *text = xmemdup(host.ptr, host.len);
    if (!span_number(span_of(port), 10, &number) || number > UINT16_MAX) {
        return;
    }
    if (inet_pton(AF_INET, text, &target->address.v4.sin_addr) == 1) {
        target->address.v4.sin_family = AF_INET;
        target->address.v4.sin_port = htons((uint16_t)number);
    } else if (inet_pton(AF_INET6, text, &target->address.v6.sin6_addr) == 1) {
        target->address.v6.sin6_family = AF_INET6;
        target->address.v6.sin6_port = htons((uint16_t)number);
    } else {
        return;
    }
    snprintf(target->name, sizeof target->name, strchr(text, ':') ? "[%s]:%u" : "%s:%u", text,
             (unsigned)number);
    sentry->target_count++;
}

static void find_targets(struct sentry *sentry, const char *address) {
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    const char *colon = strrchr(address, ':');

    if (host && port) {
        add_target(sentry, span_of(host), port);
    }
    if (colon) {
        add_target(sentry, (struct span){address, (size_t)(colon - address)}, colon + 1);
    }
}

static void attempt(struct sentry *sentry) {
    const struct target *target = &sentry->targets[sentry->next % sentry->target_count];
    int *fd = &sentry->attempts[sentry->next].fd, family = target->address.any.sa_family;
    socklen_t size = family == AF_INET ? sizeof target->address.v4 : sizeof target->address.v6;

    sentry->next = (sentry->next + 1) % ATTEMPTS_MAX;
    fd_drop(fd);
    *fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(*fd, &target->address.any, size) == 0 || errno == EINPROGRESS) {
        sentry->has_route = true;
        return;
    }
    sentry->has_route |= errno == ECONNREFUSED || errno == EPERM || errno == EACCES;
    fd_drop(fd);
}

/* The server is up, so whatever refuses a connection stands in front of it. */
static void knock(struct sentry *sentry, int64_t wait_ms) {
    int64_t deadline_ms = clock_deadline_ms(wait_ms);

    sentry->reached = NULL;
    sentry->has_route = false;
    for (size_t i = 0; i < sentry->target_count; i++) {
        attempt(sentry);
    }
    while (!sentry->reached && clock_now_ms() < deadline_ms) {
        poll(sentry->attempts, ATTEMPTS_MAX, clock_poll_timeout(deadline_ms));
        for (size_t i = 0; i < ATTEMPTS_MAX; i++) {
            struct pollfd *each = &sentry->attempts[i];
            if (each->fd >= 0 && each->revents) {
                if (!(each->revents & POLLERR)) {
                    sentry->reached = &sentry->targets[i % sentry->target_count];
                }
                fd_drop(&each->fd);
            }
        }
    }
}

/* Each line has an address, a type, and flags that are 0 until that neighbour has answered. */
static bool link_is_silent(void) {
    SCOPED(buf) struct buf table = BUF_INIT(64 * KIB);
    char flags[16];

    file_read(AT_FDCWD, "/proc/net/arp", &table, &(struct err){0});
    for (struct span rest = buf_span(&table), line; span_split(&rest, '\n', &line);) {
        if (sscanf(line.ptr, "%*s %*s %15s", flags) == 1 && strcmp(flags, "0x0") == 0) {
            return true;
        }
    }
    return false;
}

static int await_quiet(struct sentry *sentry, struct err *e) {
    int64_t start_ms = clock_now_ms(), slowness_ms = 0;

    for (int64_t quiet_ms = 0; quiet_ms < QUIET_MS + 2 * slowness_ms;) {
        knock(sentry, KNOCK_MS);
        bool is_adrift = !sentry->reached && (!sentry->has_route || link_is_silent());
        bool is_late = clock_now_ms() - start_ms > GRACE_MS;

        if (sentry->reached && is_late) {
            return err_set(e, -EPERM,
                           "the cluster does not enforce NetworkPolicy: in spite of one, the pod "
                           "reaches the API server at %s. Use a network plugin that does, " WAY_OUT,
                           sentry->reached->name);
        }
        if (is_adrift && is_late) {
            return err_set(e, -ENETDOWN,
                           "cannot confirm that the cluster enforces NetworkPolicy: the pod %s. "
                           "Mend the cluster's network, " WAY_OUT,
                           sentry->has_route ? "gets no answer from its gateway"
                                             : "has no route to the API server");
        }
        if (sentry->reached) {
            poll(NULL, 0, KNOCK_MS);
        }
        slowness_ms += is_adrift ? KNOCK_MS : 0;
        quiet_ms = sentry->reached || is_adrift ? 0 : quiet_ms + KNOCK_MS;
    }
    return 0;
}

static void *keep_watch(void *context) {
    struct sentry *sentry = context;

    for (int64_t wait_ms = KNOCK_MS; !sentry->reached; wait_ms = MIN(2 * wait_ms, KNOCK_MAX_MS)) {
        knock(sentry, wait_ms);
    }
    dprintf(STDERR_FILENO, SENTRY_ALARM ": it reaches the API server at %s\n",
            sentry->reached->name);
    _exit(1);
}

int sentry_post(const char *address, struct err *e) {
    static struct sentry sentry; /* the thread's, for good */
    pthread_t thread;

    for (size_t i = 0; i < ATTEMPTS_MAX; i++) {
        sentry.attempts[i] = (struct pollfd){-1, POLLOUT, 0};
    }
    find_targets(&sentry, address);
    if (sentry.target_count == 0) {
        return err_set(
            e, -ENOENT,
            "cannot confirm that the cluster enforces NetworkPolicy: it tells no address "
            "of its API server. Mend its `kubernetes` Service, " WAY_OUT);
    }
    if (await_quiet(&sentry, e) < 0) {
        return e->code;
    }
    errno = pthread_create(&thread, NULL, keep_watch, &sentry);
    return errno ? err_sys(e, "start a thread") : 0;
}
