/*
 * traffic.c - the server and the client of gate.py, each quick enough not to be what is measured.
 *
 *     traffic serve PORT
 *     traffic download|upload|connect|crowd AMOUNT HOST PORT plain|proxy|tunnel [PROXY_HOST PORT]
 *
 * "GET /N" is answered with N bytes. A request in a tunnel starts with OPAQUE, so that a proxy
 * takes it for something other than HTTP, as it would TLS. The client prints the seconds that it
 * took.
 */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define OPAQUE "\x01"
#define HEAD_MAX 1024
#define CROWD_REPLY_BYTES 16384

static char block[256 * 1024];

static size_t up_to_a_block(size_t len) {
    return len < sizeof block ? len : sizeof block;
}

static size_t number_after(const char *text, const char *label) {
    const char *found = strcasestr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static void send_at_once(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* The head of a request or a response, and how much of its body is still to come. */
struct message {
    char head[HEAD_MAX + 1];
    size_t len, unread;
    bool has_head;
};

/* Reads once. Returns 1 when the message is whole, 0 if it is not yet, and -1 if it never will be.
 */
static int receive(int fd, struct message *m) {
    ssize_t got = m->has_head ? read(fd, block, up_to_a_block(m->unread))
                              : read(fd, m->head + m->len, HEAD_MAX - m->len);
    if (got <= 0) {
        return got < 0 && errno == EAGAIN ? 0 : -1;
    }
    if (m->has_head) {
        m->unread -= (size_t)got;
        return m->unread == 0;
    }
    m->len += (size_t)got;
    const char *end = strstr(m->head, "\r\n\r\n");
    if (end) {
        m->has_head = true;
        m->unread = number_after(m->head, "Content-Length:") - (size_t)(m->head + m->len - end - 4);
    }
    return end && m->unread == 0;
}

struct visitor {
    int fd;
    struct message request;
    size_t unsent;
};

/* Does one read or write. False once the visitor has left. */
static bool attend(int epoll, struct visitor *v) {
    bool was_sending = v->unsent > 0;

    if (!was_sending) {
        int state = receive(v->fd, &v->request);
        if (state <= 0) {
            return state == 0;
        }
        char head[HEAD_MAX];
        v->unsent = number_after(v->request.head, "GET /");
        v->request = (struct message){0};
        int len = snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n",
                           v->unsent);
        if (send(v->fd, head, (size_t)len, v->unsent > 0 ? MSG_MORE : 0) != len) {
            return false;
        }
    }
    ssize_t sent = write(v->fd, block, up_to_a_block(v->unsent));
    if (sent < 0 && errno != EAGAIN) {
        return false;
    }
    v->unsent -= sent > 0 ? (size_t)sent : 0;
    if (was_sending != (v->unsent > 0)) {
        struct epoll_event event = {was_sending ? EPOLLIN : EPOLLOUT, {.ptr = v}};
        epoll_ctl(epoll, EPOLL_CTL_MOD, v->fd, &event);
    }
    return true;
}

static void admit(int epoll, int listener) {
    for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        struct visitor *v = calloc(1, sizeof *v);
        if (!v || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {v}}) < 0) {
            err(1, "admit a connection");
        }
        v->fd = fd;
    }
}

static _Noreturn void serve(const char *port) {
    struct sockaddr_in any = {AF_INET, htons((uint16_t)number_after(port, ""))};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), epoll = epoll_create1(0);

    send_at_once(listener);
    if (bind(listener, (struct sockaddr *)&any, sizeof any) < 0 || listen(listener, 4096) < 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN}) < 0) {
        err(1, "listen on port %s", port);
    }
    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(epoll, events, sizeof events / sizeof *events, -1);
        for (int i = 0; i < count; i++) {
            struct visitor *v = events[i].data.ptr;
            if (!v) {
                admit(epoll, listener);
            } else if (!attend(epoll, v)) {
                close(v->fd);
                free(v);
            }
        }
    }
}

struct route {
    const char *first_host, *first_port; /* the server's, or the proxy's */
    char server[300];
    bool is_proxied, is_tunnel;
};

static void await_reply(int fd, size_t expected) {
    struct message reply = {0};
    int state;

    do {
        state = receive(fd, &reply);
    } while (state == 0);
    if (state < 0 || number_after(reply.head, " ") != 200 ||
        number_after(reply.head, "Content-Length:") != expected) {
        errx(1, "a reply was wrong or cut short: %.200s", reply.head);
    }
}

/* Looks the name up each time, as a proxy must. await_tunnel() completes it. */
static int dial(const struct route *route) {
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;

    if (getaddrinfo(route->first_host, route->first_port, &hints, &found) != 0) {
        errx(1, "cannot look up %s", route->first_host);
    }
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, found->ai_addr, found->ai_addrlen) < 0) {
        err(1, "connect to %s", route->first_host);
    }
    freeaddrinfo(found);
    send_at_once(fd);
    if (route->is_tunnel) {
        dprintf(fd, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", route->server, route->server);
    }
    return fd;
}

static int await_tunnel(const struct route *route, int fd) {
    if (route->is_tunnel) {
        await_reply(fd, 0);
    }
    return fd;
}

static void request(const struct route *route, int fd, size_t down, size_t up) {
    dprintf(fd, "%s%s %s%s/%zu HTTP/1.1\r\nHost: %s\r\nContent-Length: %zu\r\n\r\n",
            route->is_tunnel ? OPAQUE : "", up > 0 ? "PUT" : "GET",
            route->is_proxied ? "http://" : "", route->is_proxied ? route->server : "", down,
            route->server, up);
    while (up > 0) {
        ssize_t sent = write(fd, block, up_to_a_block(up));
        if (sent < 0) {
            err(1, "upload");
        }
        up -= (size_t)sent;
    }
}

static void transfer(const struct route *route, size_t down, size_t up) {
    int fd = await_tunnel(route, dial(route));

    request(route, fd, down, up);
    await_reply(fd, down);
    close(fd);
}

static double now_s(void) {
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void report(double began_s) {
    dprintf(STDOUT_FILENO, "%.6f\n", now_s() - began_s);
}

/* Keeps a request in flight on every connection until it is killed, and reports each round. The
 * first one includes connecting. */
static _Noreturn void crowd(const struct route *route, size_t count) {
    int *fds = calloc(count, sizeof *fds);
    double began_s = now_s();

    if (!fds) {
        err(1, "crowd");
    }
    for (size_t i = 0; i < count; i++) {
        fds[i] = dial(route);
    }
    for (size_t i = 0; i < count; i++) {
        request(route, await_tunnel(route, fds[i]), CROWD_REPLY_BYTES, 0);
    }
    for (;; began_s = now_s()) {
        for (size_t i = 0; i < count; i++) {
            await_reply(fds[i], CROWD_REPLY_BYTES);
            request(route, fds[i], CROWD_REPLY_BYTES, 0);
        }
        report(began_s);
    }
}

static void run_client(const char *job, size_t amount, const struct route *route) {
    double began_s = now_s();

    if (strcmp(job, "crowd") == 0) {
        crowd(route, amount);
    } else if (strcmp(job, "download") == 0) {
        transfer(route, amount, 0);
    } else if (strcmp(job, "upload") == 0) {
        transfer(route, 0, amount);
    } else {
        for (size_t i = 0; i < amount; i++) {
            transfer(route, 1, 0);
        }
    }
    report(began_s);
}

int main(int argc, char **argv) {
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (argc == 3) {
        serve(argv[2]);
    }
    size_t amount = argc == 6 || argc == 8 ? number_after(argv[2], "") : 0;
    if (amount == 0) {
        errx(2, "for the usage, see the top of traffic.c");
    }
    struct route route = {
        .first_host = argv[argc == 8 ? 6 : 3],
        .first_port = argv[argc == 8 ? 7 : 4],
        .is_proxied = strcmp(argv[5], "proxy") == 0,
        .is_tunnel = strcmp(argv[5], "tunnel") == 0,
    };
    snprintf(route.server, sizeof route.server, "%s:%s", argv[3], argv[4]);
    run_client(argv[1], amount, &route);
    return 0;
}
