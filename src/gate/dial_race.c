#include "gate/dial_race.h"

#include <netinet/tcp.h>

#include "core/fd.h"
#include "core/mem.h"

struct attempt {
    uv_poll_t poll;
    int fd;
    struct race *race;
    size_t index;
};

struct race {
    uv_timer_t timer;
    struct addresses addresses;
    uint16_t port;
    struct attempt *attempts[ADDRESSES_MAX];
    size_t started, running;
    int failure;
    void (*done)(void *context, int fd, const struct address *winner);
    void *context;
};

static void free_owner(uv_handle_t *handle) {
    free(handle->data);
}

/* Returns its socket, which the loop no longer watches. */
static int end_attempt(struct attempt *attempt) {
    attempt->race->attempts[attempt->index] = NULL;
    attempt->race->running--;
    uv_close((uv_handle_t *)&attempt->poll, free_owner);
    return attempt->fd;
}

void race_cancel(struct race *race) {
    for (size_t i = 0; i < race->started; i++) {
        if (race->attempts[i]) {
            close(end_attempt(race->attempts[i]));
        }
    }
    uv_close((uv_handle_t *)&race->timer, free_owner);
}

/* That this machine has no IPv6 says less than what became of another address. */
static void note_failure(struct race *race, int code) {
    if (!race->failure || race->failure == -ENETUNREACH || race->failure == -EAFNOSUPPORT ||
        race->failure == -EADDRNOTAVAIL) {
        race->failure = code;
    }
}

static void on_turn(uv_timer_t *timer);

static void on_writable(uv_poll_t *poll, int status, int events) {
    struct attempt *attempt = poll->data;
    struct race *race = attempt->race;
    SCOPED(fd) int fd = end_attempt(attempt);
    int error = 0;

    (void)events;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error || status < 0) {
        note_failure(race, error ? -error : status);
        on_turn(&race->timer);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    race_cancel(race);
    race->done(race->context, fd_take(&fd), &race->addresses.items[attempt->index]);
}

static int start_attempt(struct race *race, size_t index) {
    SCOPED(mem) struct attempt *attempt = xcalloc(1, sizeof *attempt);
    SCOPED(fd) int fd = address_connect(&race->addresses.items[index], race->port, SOCK_STREAM);

    int r = fd < 0 ? fd : uv_poll_init(race->timer.loop, &attempt->poll, fd);
    if (r < 0) {
        return r;
    }
    attempt->poll.data = attempt;
    attempt->fd = fd_take(&fd);
    attempt->race = race;
    attempt->index = index;
    uv_poll_start(&attempt->poll, UV_WRITABLE, on_writable);
    race->attempts[index] = mem_take(&attempt);
    race->running++;
    return 0;
}

static void on_turn(uv_timer_t *timer) {
    struct race *race = timer->data;

    while (race->started < race->addresses.count) {
        int r = start_attempt(race, race->started++);
        if (r == 0) {
            uv_timer_start(timer, on_turn, RACE_HEAD_START_MS, 0);
            return;
        }
        note_failure(race, r);
    }
    if (race->running == 0) {
        race_cancel(race);
        race->done(race->context, race->failure, NULL);
    }
}

struct race *race_start(uv_loop_t *loop, const struct addresses *addresses, uint16_t port,
                        void (*done)(void *context, int fd, const struct address *winner),
                        void *context) {
    struct race *race = xcalloc(1, sizeof *race);

    assert(addresses->count > 0);
    *race = (struct race){.addresses = *addresses, .port = port, .done = done, .context = context};
    uv_timer_init(loop, &race->timer);
    race->timer.data = race;
    uv_timer_start(&race->timer, on_turn, 0, 0);
    return race;
}
