#include "guest/doors.h"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include "core/fd.h"

#define ORIGINAL_DESTINATION 80 /* SO_ORIGINAL_DST, of <linux/netfilter_ipv4.h> */
#define BACKLOG 4096
#define GREETING_PATIENCE_S 1
#define DOORS_AT_ONCE 8
#define ADMITTED_AT_ONCE 32

/* Left to itself, the kernel would hold 4 MiB for each program that does not read. */
#define SEND_BUFFER_BYTES (128 * KIB)

int socket_for_lines(int family) {
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    }
    return fd;
}

int doors_init(struct doors *doors, struct err *e) {
    doors->epoll = epoll_create1(EPOLL_CLOEXEC);
    return doors->epoll < 0 ? err_sys(e, "prepare for connections") : 0;
}

static int listen_at(enum door_kind kind, struct line_opening at, struct err *e) {
    SCOPED(fd) int fd = socket_for_lines(AF_INET);
    struct sockaddr_in address = ipv4_endpoint(at.address, at.port);

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    /* A proxy's client speaks first, so its opening and its greeting can travel together. At the
     * other doors it may be the server that does. */
    if (kind == DOOR_PROXY) {
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){GREETING_PATIENCE_S}, sizeof(int));
    }
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, BACKLOG) < 0) {
        return err_sys(e, "listen on port %u of the sandbox", at.port);
    }
    return fd_take(&fd);
}

static struct door *make_room(struct doors *doors) {
    struct door *oldest = &doors->items[DOORS_MAX - 1];

    if (doors->count < DOORS_MAX) {
        return &doors->items[doors->count++];
    }
    for (struct door *door = doors->items; door < doors->items + DOORS_MAX; door++) {
        if (door->last_wanted < oldest->last_wanted) {
            oldest = door;
        }
    }
    epoll_ctl(doors->epoll, EPOLL_CTL_DEL, oldest->fd, NULL); /* a child may have a copy */
    fd_drop(&oldest->fd);
    return oldest;
}

int doors_open(struct doors *doors, enum door_kind kind, struct line_opening at, struct err *e) {
    uint64_t now = kind == DOOR_NAME ? ++doors->wanted_count : UINT64_MAX;

    for (struct door *door = doors->items; door < doors->items + doors->count; door++) {
        if (door->at.address == at.address && door->at.port == at.port) {
            door->last_wanted = now;
            return 0;
        }
    }
    int fd = listen_at(kind, at, e);
    if (fd < 0) {
        return fd;
    }
    struct door *door = make_room(doors);
    *door = (struct door){kind, at, fd, now};
    if (epoll_ctl(doors->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {door}}) < 0) {
        return err_sys(e, "watch port %u of the sandbox", at.port);
    }
    return 0;
}

static struct line_opening destination(const struct door *door, int fd) {
    struct sockaddr_in original = {0};
    socklen_t size = sizeof original;

    if (door->kind == DOOR_PROXY) {
        return (struct line_opening){0};
    }
    if (door->kind == DOOR_REDIRECT &&
        getsockopt(fd, IPPROTO_IP, ORIGINAL_DESTINATION, &original, &size) == 0) {
        return (struct line_opening){ntohl(original.sin_addr.s_addr), ntohs(original.sin_port)};
    }
    return door->at;
}

static bool admit(const struct door *door, struct trunk *trunk) {
    for (int i = 0; i < ADMITTED_AT_ONCE && !trunk_is_full(trunk); i++) {
        int fd = accept4(door->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
        }
        trunk_open(trunk, fd, destination(door, fd));
    }
    return true;
}

bool doors_admit(struct doors *doors, struct trunk *trunk) {
    struct epoll_event ready[DOORS_AT_ONCE];
    bool ok = true;

    int count = epoll_wait(doors->epoll, ready, COUNT(ready), 0);
    for (int i = 0; i < count; i++) {
        ok &= admit(ready[i].data.ptr, trunk);
    }
    return ok;
}
