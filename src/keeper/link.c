#include "keeper/link.h"

#include <sys/socket.h>

#include "core/fd.h"
#include "core/mem.h"

#define READ_SIZE (FRAME_HEADER_SIZE + FRAME_BODY_MAX)

struct link {
    uv_poll_t poll;
    uv_prepare_t flusher; /* so that the frames of one turn of the loop go in one write */
    int open_handles;
    int fd; /* -1 once closed */
    int events;
    struct buf in, out;
    const struct link_ops *ops;
    void *owner;
};

static void on_ready(uv_poll_t *poll, int status, int events);
static void flush(struct link *link);

static void on_closed(uv_handle_t *handle) {
    struct link *link = handle->data;

    if (--link->open_handles > 0) {
        return;
    }
    buf_drop(&link->in);
    buf_drop(&link->out);
    free(link);
}

int link_release(struct link *link) {
    if (link->fd >= 0) {
        flush(link);
        uv_close((uv_handle_t *)&link->poll, on_closed);
        uv_close((uv_handle_t *)&link->flusher, on_closed);
    }
    return fd_take(&link->fd);
}

void link_close(struct link *link) {
    fd_drop(&(int){link_release(link)});
}

static void end(struct link *link, int code) {
    link_close(link);
    link->ops->on_end(link->owner, code);
}

/* As fd_read(). */
static ssize_t read_wrapped(struct link *link) {
    char bytes[READ_SIZE];

    ssize_t got = read(link->fd, bytes, sizeof bytes);
    if (got > 0) {
        link->ops->unwrap(link->owner, (struct span){bytes, (size_t)got}, &link->in);
    }
    return got < 0 ? -errno : got;
}

static void receive(struct link *link) {
    struct frame frame;
    int r = 0;

    ssize_t got = link->ops->unwrap ? read_wrapped(link) : fd_read(link->fd, &link->in, READ_SIZE);
    if (got <= 0) {
        if (got != -EAGAIN && got != -EINTR) {
            end(link, 0);
        }
        return;
    }
    while (link->fd >= 0 && (r = frame_next(&link->in, &frame)) == 0) {
        link->ops->on_frame(link->owner, &frame);
    }
    if (link->fd >= 0 && r != -EAGAIN) {
        end(link, -EPROTO);
    }
}

/* A peer that has gone is noticed on the reading side, after what it had still sent. */
static void flush(struct link *link) {
    if (link->out.len > 0) {
        ssize_t put = send(link->fd, link->out.ptr, link->out.len, MSG_NOSIGNAL);
        bool full = put < 0 && (errno == EAGAIN || errno == EINTR);
        buf_consume(&link->out, put >= 0 ? (size_t)put : full ? 0 : link->out.len);
    }
    int events = link->out.len > 0 ? UV_READABLE | UV_WRITABLE : UV_READABLE;
    if (events != link->events) {
        link->events = events;
        uv_poll_start(&link->poll, events, on_ready);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    struct link *link = poll->data;

    if (link->out.overflowed) {
        end(link, -ENOBUFS);
        return;
    }
    if (status < 0) {
        link->events = 0; /* libuv has stopped watching, but there may be more to read */
    }
    flush(link);
    if (status < 0 || (events & UV_READABLE)) {
        receive(link);
    }
}

static void on_turn_ended(uv_prepare_t *flusher) {
    uv_prepare_stop(flusher);
    flush(flusher->data);
}

size_t link_flush(struct link *link) {
    if (link->fd >= 0 && uv_is_active((uv_handle_t *)&link->flusher)) {
        on_turn_ended(&link->flusher);
    }
    return link->out.len;
}

void link_send(struct link *link, const struct frame *frame) {
    if (link->fd < 0 || link->out.overflowed) {
        return;
    }
    if (frame_send(link->fd, &link->out, frame)) {
        uv_prepare_start(&link->flusher, on_turn_ended);
    } else {
        shutdown(link->fd, SHUT_RDWR); /* which wakes on_ready() */
    }
}

struct link *link_new(uv_loop_t *loop, int fd, size_t queue_max, const struct link_ops *ops,
                      void *owner) {
    struct link *link = xcalloc(1, sizeof *link);

    *link = (struct link){.fd = fd,
                          .in = BUF_INIT(2 * READ_SIZE),
                          .out = BUF_INIT(queue_max),
                          .ops = ops,
                          .owner = owner};
    if (uv_poll_init(loop, &link->poll, fd) < 0) {
        abort(); /* a socket can always be polled */
    }
    uv_prepare_init(loop, &link->flusher);
    link->poll.data = link->flusher.data = link;
    link->open_handles = 2;
    flush(link);
    return link;
}
