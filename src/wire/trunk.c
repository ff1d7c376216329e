#include "wire/trunk.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "core/fd.h"
#include "core/mem.h"

/* Each line's window is an equal share of the budget, within the two bounds. A line keeps what it
 * was granted when there were fewer, so at the very worst they hold 46 MiB between them. */
#define WINDOWS_BUDGET (4 * MIB)
#define LINE_WINDOW_MAX (512 * KIB)

/* A filter may add a little to what it passes on. */
#define LINE_QUEUE_MAX (4 * LINE_WINDOW_MAX)

#define KEEPERS_LINE 0x40000000U /* in the channels of the lines that the keeper opens */
#define EVENTS_AT_ONCE 32
#define PROBE_AFTER_S 30

/* One direction, as it leaves this end. */
struct outlet {
    struct buf queue;
    bool ending; /* nothing more will be queued */
    bool ended;
};

struct line {
    struct line *next_in_bucket, *next_unsettled;
    struct trunk *trunk;
    uint32_t channel;
    int fd;
    uint32_t events; /* that epoll watches for; with none, it does not know the socket */
    const struct line_filter *filter;
    void *context;

    struct outlet to_socket, to_peer;
    size_t credit;  /* how much may be sent to the peer */
    size_t granted; /* how much the peer may send */
    bool peer_ended, socket_ended;
    bool socket_failed; /* what was read from it still goes to the peer, and then FRAME_CLOSE */
    bool peer_closed;   /* likewise: what it sent still goes to the socket */
    bool is_busy, paused, cut, unsettled;
};

static void unsettle(struct line *line) {
    if (!line->unsettled) {
        line->unsettled = true;
        line->next_unsettled = line->trunk->unsettled;
        line->trunk->unsettled = line;
    }
}

static void send_frame(const struct line *line, enum frame_type type, struct span body) {
    if (!line->peer_closed) {
        line->trunk->ops->send(line->trunk->owner, &(struct frame){type, line->channel, body});
    }
}

static void watch(struct line *line, uint32_t events) {
    int change = !line->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    struct epoll_event event = {events, {.ptr = line}};

    if (events != line->events && epoll_ctl(line->trunk->epoll, change, line->fd, &event) < 0) {
        line_cut(line);
    }
    line->events = events;
}

void line_attach(struct line *line, int fd) {
    watch(line, 0); /* closing is not enough while a child has a copy */
    if (line->fd >= 0) {
        fd_drop(&line->fd);
        buf_drop(&line->to_socket.queue);
        line->to_socket.ending = line->to_socket.ended = false;
        line->socket_ended = line->socket_failed = false;
    }
    line->fd = fd;
    if (fd >= 0) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    unsettle(line);
}

void line_cut(struct line *line) {
    line->cut = true;
    unsettle(line);
}

/* These return how many of the bytes are done with. */
static size_t put_to_socket(struct line *line, struct span bytes) {
    if (line->fd < 0 || bytes.len == 0) {
        return 0;
    }
    ssize_t put = send(line->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    if (put < 0 && errno != EAGAIN && errno != EINTR) {
        line->socket_failed = true;
        return bytes.len;
    }
    return (size_t)MAX(put, 0);
}

static size_t put_to_peer(struct line *line, struct span bytes) {
    size_t len = MIN(bytes.len, line->credit);

    line->credit -= len;
    for (struct span rest = span_head(bytes, len); rest.len > 0;) {
        send_frame(line, FRAME_DATA, span_shift(&rest, FRAME_BODY_MAX));
    }
    return len;
}

static void pass(struct line *line, struct outlet *outlet, struct span bytes,
                 size_t (*put)(struct line *, struct span)) {
    if (line->cut || outlet->ending) {
        return;
    }
    span_shift(&bytes, outlet->queue.len == 0 ? put(line, bytes) : 0);
    line->cut = !buf_add(&outlet->queue, bytes);
    unsettle(line);
}

static void drain(struct line *line, struct outlet *outlet,
                  size_t (*put)(struct line *, struct span)) {
    buf_consume(&outlet->queue, put(line, buf_span(&outlet->queue)));
    if (outlet->queue.len == 0) {
        buf_drop(&outlet->queue); /* an idle line holds no memory */
    }
    unsettle(line);
}

void line_to_socket(struct line *line, struct span bytes) {
    pass(line, &line->to_socket, bytes, put_to_socket);
}

void line_to_peer(struct line *line, struct span bytes) {
    pass(line, &line->to_peer, bytes, put_to_peer);
}

void line_end_socket(struct line *line) {
    line->to_socket.ending = true;
    unsettle(line);
}

void line_end_peer(struct line *line) {
    line->to_peer.ending = true;
    unsettle(line);
}

void line_pause(struct line *line, bool paused) {
    line->paused = paused;
    unsettle(line);
}

void line_set_filter(struct line *line, const struct line_filter *filter, void *context) {
    line->filter = filter;
    line->context = context;
}

static void plain_from_peer(void *line, struct span bytes) {
    line_to_socket(line, bytes);
}

static void plain_from_socket(void *line, struct span bytes) {
    line_to_peer(line, bytes);
}

static void plain_peer_ended(void *line) {
    line_end_socket(line);
}

static void plain_socket_ended(void *line) {
    line_end_peer(line);
}

/* The pointer that leads to the line of this channel, or that would. */
static struct line **find_line(struct trunk *trunk, uint32_t channel) {
    struct line **at = &trunk->buckets[channel % TRUNK_BUCKETS];

    while (*at && (*at)->channel != channel) {
        at = &(*at)->next_in_bucket;
    }
    return at;
}

static struct line *line_new(struct trunk *trunk, uint32_t channel) {
    static const struct line_filter plain = {plain_from_peer, plain_from_socket, plain_peer_ended,
                                             plain_socket_ended, NULL};
    struct line *line = xcalloc(1, sizeof *line);

    *line = (struct line){.trunk = trunk,
                          .channel = channel,
                          .fd = -1,
                          .filter = &plain,
                          .context = line,
                          .to_socket.queue = BUF_INIT(LINE_QUEUE_MAX),
                          .to_peer.queue = BUF_INIT(LINE_QUEUE_MAX),
                          .credit = LINE_WINDOW_MIN,
                          .granted = LINE_WINDOW_MIN};
    *find_line(trunk, channel) = line;
    trunk->line_count++;
    return line;
}

static void line_free(struct line *line) {
    if (line->filter->closed) {
        line->filter->closed(line->context);
    }
    if (line->cut && line->fd >= 0) {
        setsockopt(line->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    }
    line_attach(line, -1);
    *find_line(line->trunk, line->channel) = line->next_in_bucket;
    line->trunk->line_count--;
    buf_drop(&line->to_socket.queue);
    buf_drop(&line->to_peer.queue);
    free(line);
}

void trunk_open(struct trunk *trunk, int fd, struct line_opening opening) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);
    uint32_t channel;

    /* Numbers are not reused for a long time, so a late frame of an old line finds none. */
    do {
        trunk->last_serial = trunk->last_serial % (KEEPERS_LINE - 1) + 1;
        channel =
            TRUNK_CHANNEL | (trunk->end == TRUNK_KEEPER ? KEEPERS_LINE : 0) | trunk->last_serial;
    } while (*find_line(trunk, channel));

    struct line *line = line_new(trunk, channel);
    line_opening_code(ENCODE_TO(&body), &opening);
    send_frame(line, FRAME_OPEN, buf_span(&body));
    line_attach(line, fd);
}

static bool take_opening(struct trunk *trunk, const struct frame *frame) {
    bool is_keepers = frame->channel & KEEPERS_LINE;
    struct line_opening opening;

    if (is_keepers == (trunk->end == TRUNK_KEEPER) ||
        !line_opening_code(DECODE_FROM(frame->body), &opening)) {
        return false;
    }
    if (trunk_is_full(trunk)) {
        trunk_settle(trunk); /* the peer may be counting on a line that it has just closed */
    }
    if (trunk_is_full(trunk)) {
        trunk->ops->send(trunk->owner, &(struct frame){FRAME_CLOSE, frame->channel, span_of("")});
    } else {
        trunk->ops->on_line(trunk->owner, line_new(trunk, frame->channel), &opening);
    }
    return true;
}

static bool take_credit(struct line *line, struct span body) {
    uint32_t credit = 0;

    if (!codec_u32(DECODE_FROM(body), &credit) || credit > LINE_WINDOW_MAX - line->credit) {
        return false;
    }
    line->credit += credit;
    drain(line, &line->to_peer, put_to_peer);
    return true;
}

bool trunk_take(struct trunk *trunk, const struct frame *frame) {
    struct line *line = *find_line(trunk, frame->channel);

    if (!line || line->cut) {
        return frame->type != FRAME_OPEN || (!line && take_opening(trunk, frame));
    }
    unsettle(line);
    if (frame->type == FRAME_DATA && !line->peer_ended && frame->body.len <= line->granted) {
        line->granted -= frame->body.len;
        line->filter->from_peer(line->context, frame->body);
    } else if (frame->type == FRAME_EOF && !line->peer_ended) {
        line->peer_ended = true;
        line->filter->peer_ended(line->context);
    } else if (frame->type == FRAME_CLOSE) {
        line->peer_closed = line->peer_ended = true;
    } else {
        return frame->type == FRAME_CREDIT && take_credit(line, frame->body);
    }
    return true;
}

static bool wants_reading(const struct line *line) {
    return line->fd >= 0 && line->credit > 0 && !line->socket_ended && !line->peer_closed &&
           !line->cut;
}

/* A program that has only finished sending looks the same as one that has gone. Probes tell them
 * apart, or else the line would last for as long as the other side cared to stay silent. */
static void start_probing(int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_S}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static bool is_half_open(const struct line *line) {
    return line->socket_ended && !line->socket_failed && !line->to_socket.ended;
}

/* Returns how many bytes came. */
static size_t read_socket(struct line *line) {
    char bytes[FRAME_BODY_MAX];

    ssize_t got = recv(line->fd, bytes, MIN(sizeof bytes, line->credit), 0);
    if (got > 0) {
        line->filter->from_socket(line->context, (struct span){bytes, (size_t)got});
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        line->socket_ended = true;
        line->socket_failed |= got < 0;
        start_probing(line->fd);
        line->filter->socket_ended(line->context);
    }
    return (size_t)MAX(got, 0);
}

void trunk_serve(struct trunk *trunk) {
    struct epoll_event ready[EVENTS_AT_ONCE];
    size_t total = 0;

    int count = epoll_wait(trunk->epoll, ready, COUNT(ready), 0);
    for (int i = 0; i < count && total < TRUNK_QUEUE_ENOUGH * 4; i++) {
        struct line *line = ready[i].data.ptr;
        line->socket_failed |= is_half_open(line) && (ready[i].events & (EPOLLERR | EPOLLHUP));
        drain(line, &line->to_socket, put_to_socket);
        if ((ready[i].events & ~(uint32_t)EPOLLOUT) && wants_reading(line)) {
            total += read_socket(line);
        }
    }
}

/* A line earns a larger window by using half of its first, so a short exchange needs no credit. */
static void grant(struct line *line) {
    SCOPED(buf) struct buf body = BUF_INIT(sizeof(uint32_t));
    size_t share = WINDOWS_BUDGET / line->trunk->line_count;
    size_t window = MIN(MAX(share, LINE_WINDOW_MIN), LINE_WINDOW_MAX);
    size_t taken = line->granted + line->to_socket.queue.len;

    line->is_busy |= line->granted <= LINE_WINDOW_MIN / 2;
    if (line->is_busy && !line->paused && !line->peer_ended && taken <= window / 2) {
        codec_u32(ENCODE_TO(&body), &(uint32_t){(uint32_t)(window - taken)});
        send_frame(line, FRAME_CREDIT, buf_span(&body));
        line->granted += window - taken;
    }
}

static bool is_due(const struct outlet *outlet) {
    return outlet->ending && !outlet->ended && outlet->queue.len == 0;
}

static bool has_unsent(int fd) {
    int unsent = 0;
    return ioctl(fd, TIOCOUTQ, &unsent) == 0 && unsent > 0;
}

/* False once the line is finished. */
static bool settle(struct line *line) {
    if (line->cut || (line->socket_failed && line->socket_ended && line->to_peer.queue.len == 0)) {
        send_frame(line, FRAME_CLOSE, span_of(""));
        return false;
    }
    if (is_due(&line->to_socket)) {
        line->to_socket.ended = true;
        shutdown(line->fd, SHUT_WR);
    }
    if (line->peer_closed && (line->to_socket.queue.len == 0 || line->fd < 0)) {
        line->cut = !has_unsent(line->fd); /* a reset would overtake those bytes */
        return false;
    }
    if (is_due(&line->to_peer) && !line->socket_failed) {
        line->to_peer.ended = true;
        send_frame(line, FRAME_EOF, span_of(""));
    }
    if (line->to_socket.ended && line->to_peer.ended && line->peer_ended) {
        return false;
    }
    grant(line);
    return true;
}

static uint32_t wanted_events(const struct line *line) {
    bool wants_writing = line->fd >= 0 && line->to_socket.queue.len > 0;

    return (wants_reading(line) ? EPOLLIN : 0) | (wants_writing ? EPOLLOUT : 0) |
           (is_half_open(line) ? EPOLLERR : 0);
}

void trunk_settle(struct trunk *trunk) {
    for (struct line *line; (line = trunk->unsettled);) {
        trunk->unsettled = line->next_unsettled;
        if (settle(line)) {
            line->unsettled = false;
            watch(line, wanted_events(line));
        } else {
            line_free(line);
        }
    }
}

int trunk_init(struct trunk *trunk, enum trunk_end end, const struct trunk_ops *ops, void *owner,
               struct err *e) {
    *trunk = (struct trunk){.epoll = epoll_create1(EPOLL_CLOEXEC),
                            .lines_max = TRUNK_LINES_MAX,
                            .end = end,
                            .ops = ops,
                            .owner = owner};
    return trunk->epoll < 0 ? err_sys(e, "prepare for connections") : 0;
}

void trunk_drop(struct trunk *trunk) {
    for (size_t i = 0; i < TRUNK_BUCKETS; i++) {
        for (struct line *line = trunk->buckets[i]; line; line = line->next_in_bucket) {
            line->peer_closed = true;
            line_cut(line);
        }
    }
    trunk_settle(trunk);
    fd_drop(&trunk->epoll);
}
