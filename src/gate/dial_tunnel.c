#include "gate/dial_tunnel.h"

#include "base/http1.h"
#include "core/fd.h"
#include "core/mem.h"

#define PEEK_SIZE (4 * KIB)

struct tunnel {
    uv_poll_t poll;
    int fd;
    const struct upstream *upstream;
    char *request;
    struct span unsent;
    struct buf reply;
    void (*done)(void *context, int fd, const struct err *failure);
    void *context;
};

static void on_closed(uv_handle_t *poll) {
    struct tunnel *tunnel = poll->data;

    fd_drop(&tunnel->fd);
    free(tunnel->request);
    buf_drop(&tunnel->reply);
    free(tunnel);
}

void tunnel_cancel(struct tunnel *tunnel) {
    uv_close((uv_handle_t *)&tunnel->poll, on_closed);
}

/* For a send() or recv() that moved nothing. */
static int judge_stall(ssize_t result, struct err *e) {
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
        return -EAGAIN;
    }
    return err_set(e, -ECONNRESET, "it closed the connection without an answer");
}

static int send_request(struct tunnel *tunnel, struct err *e) {
    ssize_t put = send(tunnel->fd, tunnel->unsent.ptr, tunnel->unsent.len, MSG_NOSIGNAL);

    if (put <= 0) {
        return judge_stall(put, e);
    }
    span_shift(&tunnel->unsent, (size_t)put);
    return -EAGAIN;
}

/* Looks at what has come, and then reads as much of it as belongs to the reply. */
static int receive_reply(struct tunnel *tunnel, struct err *e) {
    char bytes[PEEK_SIZE];
    ssize_t got = recv(tunnel->fd, bytes, sizeof bytes, MSG_PEEK);

    if (got <= 0) {
        return judge_stall(got, e);
    }
    buf_add(&tunnel->reply, (struct span){bytes, (size_t)got});
    struct span beyond = buf_span(&tunnel->reply);
    int r = upstream_parse_reply(tunnel->upstream, &beyond, e);
    if (r < 0 && r != -EAGAIN) {
        return r;
    }
    size_t ours = (size_t)got - (r == 0 ? beyond.len : 0);
    return recv(tunnel->fd, bytes, ours, 0) == (ssize_t)ours ? r : judge_stall(0, e);
}

/* An error on the socket shows in the call that follows, after whatever had still arrived. */
static void on_ready(uv_poll_t *poll, int status, int events) {
    struct tunnel *tunnel = poll->data;
    struct err e;

    (void)status, (void)events;
    int r = tunnel->unsent.len > 0 ? send_request(tunnel, &e) : receive_reply(tunnel, &e);
    if (r == -EAGAIN) {
        uv_poll_start(poll, tunnel->unsent.len > 0 ? UV_WRITABLE : UV_READABLE, on_ready);
        return;
    }
    tunnel_cancel(tunnel);
    tunnel->done(tunnel->context, r < 0 ? -1 : fd_take(&tunnel->fd), r < 0 ? &e : NULL);
}

int tunnel_start(uv_loop_t *loop, int fd, const struct upstream *upstream,
                 const struct target *target,
                 void (*done)(void *context, int fd, const struct err *failure), void *context,
                 struct tunnel **out, struct err *e) {
    SCOPED(mem) struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);

    *tunnel = (struct tunnel){.fd = fd, .upstream = upstream, .done = done, .context = context};
    int r = uv_poll_init(loop, &tunnel->poll, fd);
    if (r < 0) {
        close(fd);
        return err_set(e, r, "watch the connection: %s", uv_strerror(r));
    }
    tunnel->poll.data = tunnel;
    tunnel->request = upstream_request(upstream, target);
    tunnel->unsent = span_of(tunnel->request);
    tunnel->reply = BUF_INIT(HTTP1_HEAD_MAX + PEEK_SIZE);
    uv_poll_start(&tunnel->poll, UV_WRITABLE, on_ready);
    *out = mem_take(&tunnel);
    return 0;
}
