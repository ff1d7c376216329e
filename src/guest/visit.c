#include "guest/visit.h"

#include <sys/epoll.h>

#include "core/fd.h"
#include "core/mem.h"
#include "guest/doors.h"

#define VISITS_AT_ONCE 32

struct visit {
    struct line *line;
    int epoll;
    int fd; /* while it connects; then the line has it */
    uint32_t port;
    unsigned attempts;
    bool peer_ended;
};

static int stop_waiting(struct visit *visit) {
    if (visit->fd >= 0) {
        epoll_ctl(visit->epoll, EPOLL_CTL_DEL, visit->fd, NULL);
    }
    return fd_take(&visit->fd);
}

static bool start_connecting(struct visit *visit, const void *address, socklen_t size) {
    int family = ((const struct sockaddr *)address)->sa_family;
    SCOPED(fd) int fd = socket_for_lines(family);

    if (fd < 0 || (connect(fd, address, size) < 0 && errno != EINPROGRESS) ||
        epoll_ctl(visit->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLOUT, {visit}}) < 0) {
        return false;
    }
    visit->fd = fd_take(&fd);
    return true;
}

static void try_next(struct visit *visit) {
    struct sockaddr_in four = ipv4_endpoint(INADDR_LOOPBACK, visit->port);
    struct sockaddr_in6 six = {AF_INET6, four.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};

    while (visit->attempts < 2) {
        if (visit->attempts++ == 0 ? start_connecting(visit, &four, sizeof four)
                                   : start_connecting(visit, &six, sizeof six)) {
            return;
        }
    }
    line_cut(visit->line);
}

static void from_peer(void *context, struct span bytes) {
    line_to_socket(((struct visit *)context)->line, bytes);
}

static void from_socket(void *context, struct span bytes) {
    line_to_peer(((struct visit *)context)->line, bytes);
}

/* A line keeps bytes for a socket that it does not have yet, but not an ending. */
static void peer_ended(void *context) {
    struct visit *visit = context;

    visit->peer_ended = true;
    if (visit->fd < 0) {
        line_end_socket(visit->line);
    }
}

static void socket_ended(void *context) {
    line_end_peer(((struct visit *)context)->line);
}

static void closed(void *visit) {
    fd_drop(&(int){stop_waiting(visit)});
    free(visit);
}

void visit_begin(int epoll, struct line *line, uint32_t port) {
    static const struct line_filter filter = {from_peer, from_socket, peer_ended, socket_ended,
                                              closed};
    struct visit *visit = xcalloc(1, sizeof *visit);

    *visit = (struct visit){.line = line, .epoll = epoll, .fd = -1, .port = port};
    line_set_filter(line, &filter, visit);
    try_next(visit);
}

static void proceed(struct visit *visit) {
    SCOPED(fd) int fd = stop_waiting(visit);
    socklen_t size = sizeof(int);
    int failure = 0;

    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) < 0 || failure) {
        try_next(visit);
        return;
    }
    line_attach(visit->line, fd_take(&fd));
    if (visit->peer_ended) {
        line_end_socket(visit->line);
    }
}

void visits_proceed(int epoll) {
    struct epoll_event ready[VISITS_AT_ONCE];

    int count = epoll_wait(epoll, ready, COUNT(ready), 0);
    for (int i = 0; i < count; i++) {
        proceed(ready[i].data.ptr);
    }
}
