#include "guest/relay.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/mem.h"
#include "guest/quota.h"
#include "guest/setup.h"
#include "guest/sudo.h"
#include "guest/worker.h"
#include "wire/frame.h"

#define READ_SIZE (FRAME_HEADER_SIZE + FRAME_BODY_MAX)

/* A remote stream may go silent before it has told of any lease. */
#define GREETING_PATIENCE_MS 600000

/* The channel of an idle worker. So that no call waits for a fork, there are up to two: a fresh
 * one, started ahead of need, and one that has stayed, which can be none but the sandbox's own
 * user. */
#define SPARE 0

/* What is polled, in this order. */
enum {
    POLLED_INPUT,
    POLLED_OUTPUT,
    POLLED_SUDO,
    POLLED_NETWORK,
    POLLED_LINKS = POLLED_NETWORK + NETWORK_POLLED,
};

struct link {
    uint32_t channel;
    pid_t pid;
    int fd; /* -1 once closed */
    bool is_fresh, stays;
    struct buf in, out;
    int64_t memory_kills; /* when the channel opened */
};

struct relay {
    struct place place;
    struct network network;
    bool ready, wants_spare;
    int64_t lease_ends_ms;
    struct buf from_host, to_host;
    struct link *links;
    size_t link_count;
    struct pollfd *polled;
};

static void send_to_host(void *context, const struct frame *frame) {
    frame_send(STDOUT_FILENO, &((struct relay *)context)->to_host, frame);
}

static void send_end(struct relay *relay, uint32_t channel, const struct err *failure) {
    SCOPED(buf) struct buf body = BUF_INIT(ENDING_MAX);
    ending_encode(&body, failure);
    send_to_host(relay, &(struct frame){FRAME_END, channel, buf_span(&body)});
}

static void greet(struct relay *relay, struct span hello) {
    SCOPED(buf) struct buf answer = BUF_INIT(FRAME_BODY_MAX);
    struct err e;

    relay->ready = setup_run(hello, &relay->network, &relay->place, &answer, &e) == 0;
    if (relay->ready) {
        send_to_host(relay, &(struct frame){FRAME_HELLO, 0, buf_span(&answer)});
    } else {
        send_end(relay, 0, &e);
    }
}

static int start_worker(struct relay *relay, struct err *e) {
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "the sandbox cannot take another operation");
    }
    SCOPED(fd) int ours = pair[0];
    SCOPED(fd) int theirs = pair[1];

    pid_t pid = expendable_fork(&relay->place.expendable);
    if (pid < 0) {
        return err_sys(e, "the sandbox cannot start another process");
    }
    if (pid == 0) {
        worker_main(theirs, &relay->place);
    }
    fd_set_nonblocking(ours);
    relay->links = xgrow(relay->links, relay->link_count, sizeof *relay->links);
    relay->links[relay->link_count++] = (struct link){SPARE,
                                                      pid,
                                                      fd_take(&ours),
                                                      .is_fresh = true,
                                                      .in = BUF_INIT(2 * READ_SIZE),
                                                      .out = BUF_INIT(2 * FRAME_WINDOW)};
    return 0;
}

static struct link *find_link(struct relay *relay, uint32_t channel) {
    for (size_t i = 0; i < relay->link_count; i++) {
        if (relay->links[i].channel == channel && relay->links[i].fd >= 0) {
            return &relay->links[i];
        }
    }
    return NULL;
}

static struct link *find_spare(struct relay *relay, bool is_fresh) {
    for (size_t i = 0; i < relay->link_count; i++) {
        struct link *link = &relay->links[i];
        if (link->channel == SPARE && link->fd >= 0 && link->is_fresh == is_fresh) {
            return link;
        }
    }
    return NULL;
}

static void open_channel(struct relay *relay, const struct frame *open) {
    struct opening opening;
    struct err e;

    bool is_own_user = opening_code(DECODE_FROM(open->body), &opening) && !*opening.user;
    struct link *link = is_own_user ? find_spare(relay, false) : NULL;
    if (!link && !find_spare(relay, true) && start_worker(relay, &e) < 0) {
        send_end(relay, open->channel, &e);
        return;
    }
    link = link ? link : find_spare(relay, true);
    link->is_fresh = link->stays = false;
    link->channel = open->channel;
    link->memory_kills = quota_memory_kills();
    kill(link->pid, SIGCONT); /* a command may have stopped it */
    frame_append(&link->out, open);
}

static void on_host_frame(struct relay *relay, const struct frame *frame) {
    struct link *link = frame->channel == SPARE ? NULL : find_link(relay, frame->channel);

    if (!relay->ready) {
        greet(relay, frame->body);
    } else if (frame->type == FRAME_CONTROL && frame->channel == 0) {
        send_to_host(relay, frame);
    } else if (frame->type == FRAME_OPEN) {
        open_channel(relay, frame);
    } else if (link && frame->type == FRAME_CLOSE) {
        fd_drop(&link->fd);
        kill(link->pid, SIGCONT);
        kill(link->pid, WORKER_ABANDONED);
    } else if (link) {
        frame_append(&link->out, frame);
        relay->wants_spare = true; /* not at the opening, or the request would wait for the fork */
    }
}

/* Returns 1 at the end of the stream. */
static int read_host(struct relay *relay, struct err *e) {
    ssize_t got = fd_read(STDIN_FILENO, &relay->from_host, READ_SIZE);
    if (got <= 0) {
        return got != -EAGAIN;
    }
    struct frame frame;
    int r;
    while ((r = frame_next(&relay->from_host, &frame)) == 0) {
        if (!relay->ready || frame.channel < TRUNK_CHANNEL) {
            on_host_frame(relay, &frame);
        } else if (!network_take(&relay->network, &frame)) {
            return err_set(e, -EPROTO, "the host broke the rules of a connection");
        }
    }
    relay->lease_ends_ms = clock_deadline_ms(relay->place.lease_ms);
    return r == -EAGAIN ? 0 : err_set(e, r, "the host's stream is garbled");
}

static void report_killed(struct relay *relay, const struct link *link) {
    SCOPED(buf) struct buf cause = BUF_INIT(KIB);
    struct err e;

    if (!quota_explain_memory(link->memory_kills, &cause)) {
        buf_add_text(&cause, "the process that served this call was killed inside the sandbox");
    }
    err_set(&e, -ECHILD, "%s", buf_text(&cause));
    send_end(relay, link->channel, &e);
}

static void release_worker(struct relay *relay, struct link *link) {
    if (link->stays && link->out.len == 0 && !find_spare(relay, false)) {
        link->channel = SPARE;
    } else {
        fd_drop(&link->fd);
    }
}

static void read_worker(struct relay *relay, struct link *link) {
    ssize_t got = fd_read(link->fd, &link->in, READ_SIZE);
    struct frame frame;

    while (link->fd >= 0 && frame_next(&link->in, &frame) == 0) {
        if (frame.type == WORKER_STAYS) {
            link->stays = true;
            continue;
        }
        frame.channel = link->channel;
        send_to_host(relay, &frame);
        if (frame.type == FRAME_END) {
            release_worker(relay, link);
        }
    }
    if (link->fd >= 0 && got <= 0 && got != -EAGAIN) {
        if (link->channel != SPARE) {
            report_killed(relay, link);
        }
        fd_drop(&link->fd);
    }
}

/* Writes what fits just now. A reader that has gone is noticed on the reading side. */
static void flush(int fd, struct buf *queue) {
    if (queue->len > 0) {
        ssize_t put = write(fd, queue->ptr, queue->len);
        buf_consume(queue, put >= 0 ? (size_t)put : errno == EAGAIN ? 0 : queue->len);
    }
}

static void flush_all(struct relay *relay) {
    flush(STDOUT_FILENO, &relay->to_host);
    for (size_t i = relay->link_count; i-- > 0;) {
        struct link *link = &relay->links[i];
        if (link->fd >= 0) {
            flush(link->fd, &link->out);
        } else {
            buf_drop(&link->in);
            buf_drop(&link->out);
            *link = relay->links[--relay->link_count];
        }
    }
}

static void wait_for_work(struct relay *relay) {
    size_t count = POLLED_LINKS + relay->link_count;
    struct pollfd *polled = relay->polled = xreallocarray(relay->polled, count, sizeof *polled);
    int timeout_ms = -1;

    for (size_t i = 0; i < POLLED_LINKS; i++) {
        polled[i] = (struct pollfd){.fd = -1};
    }
    polled[POLLED_INPUT] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
    polled[POLLED_OUTPUT] = (struct pollfd){relay->to_host.len ? STDOUT_FILENO : -1, POLLOUT, 0};
    if (relay->ready) {
        polled[POLLED_SUDO] = (struct pollfd){relay->place.sudo_listener, POLLIN, 0};
        timeout_ms = network_watch(&relay->network, relay->to_host.len, polled + POLLED_NETWORK);
    }
    for (size_t i = 0; i < relay->link_count; i++) {
        const struct link *link = &relay->links[i];
        polled[POLLED_LINKS + i] =
            (struct pollfd){link->fd, link->out.len ? POLLIN | POLLOUT : POLLIN, 0};
    }
    poll(polled, count, timeout_ms >= 0 ? timeout_ms : clock_poll_timeout(relay->lease_ends_ms));
}

int relay_run(struct lodging lodging, struct err *e) {
    /* The queue to the host is bounded by the windows of workers and lines. */
    struct relay relay = {.place.lodging = lodging,
                          .lease_ends_ms = clock_deadline_ms(GREETING_PATIENCE_MS),
                          .network = {.send = send_to_host, .owner = &relay},
                          .from_host = BUF_INIT(2 * READ_SIZE),
                          .to_host = BUF_INIT(SIZE_MAX / 2)};
    int r = 0;

    if (fd_set_nonblocking(STDIN_FILENO) < 0 || fd_set_nonblocking(STDOUT_FILENO) < 0) {
        return err_sys(e, "set up the stream");
    }
    /* An engine gives us a pipe, which would not take one whole frame. Any more room than this, or
     * on the way in, only has a command's frames wait longer. */
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, (int)(2 * FRAME_BODY_MAX));
    while (r == 0) {
        wait_for_work(&relay);
        for (size_t i = 0; i < relay.link_count; i++) {
            if (relay.polled[POLLED_LINKS + i].revents & ~POLLOUT) {
                read_worker(&relay, &relay.links[i]);
            }
        }
        if (relay.polled[POLLED_SUDO].revents) {
            sudo_accept(relay.place.sudo_listener, &relay.place);
        }
        if (relay.polled[POLLED_INPUT].revents) {
            r = read_host(&relay, e);
        } else if (relay.lease_ends_ms != CLOCK_NEVER && clock_now_ms() >= relay.lease_ends_ms) {
            r = err_set(e, -ETIMEDOUT, "the guest's lease ran out with no word from the host");
        }
        network_serve(&relay.network, relay.polled + POLLED_NETWORK);
        flush_all(&relay);
        if (relay.wants_spare && !find_spare(&relay, true) && r == 0) {
            start_worker(&relay, e); /* if not now, then when it is needed */
        }
        relay.wants_spare = false;
    }
    return MIN(r, 0);
}
