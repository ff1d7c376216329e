/*
 * engine.c - what a Docker engine answers. This file stands in for runtime/docker/connection.c, so
 * no engine is ever reached.
 */
#include "fuzz.h"

#include <sys/socket.h>

#include "core/fd.h"
#include "runtime/docker/demux.h"
#include "runtime/docker/engine.h"

/* All must fit in a socket's buffer. The client reads 16 KiB at a time. */
#define ANSWER_MAX (80 * KIB)
#define PACKET_MAX (16 * KIB)
#define SHORT_PACKETS_MAX 32

#define ERRORS_MAX 64

/* The one connection: packets, so that each read gets one piece. */
static int ends[2];

int connection_open(const struct docker_endpoint *endpoint __attribute__((unused)),
                    const struct cancel *cancel __attribute__((unused)), struct connection *out,
                    struct err *e __attribute__((unused))) {
    out->fd = fd_take(&ends[0]);
    return 0;
}

void connection_drop(struct connection *connection) {
    fd_drop(&connection->fd);
}

int connection_explain(const struct connection *connection __attribute__((unused)), struct err *e) {
    return err_set(e, -ECONNRESET, "closed");
}

static void send_packets(struct span bytes) {
    while (bytes.len > 0) {
        struct span packet = span_shift(&bytes, PACKET_MAX);
        CHECK(send(ends[1], packet.ptr, packet.len, MSG_DONTWAIT) == (ssize_t)packet.len);
    }
}

static void send_answer(struct pieces *pieces) {
    struct span piece;

    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    for (size_t i = 0; i < SHORT_PACKETS_MAX && pieces_next(pieces, &piece); i++) {
        send_packets(piece);
    }
    send_packets(pieces->rest);
    CHECK(shutdown(ends[1], SHUT_WR) == 0);
}

static void play_answer(struct pieces *pieces, struct buf *story) {
    SCOPED(reply) struct reply reply = REPLY_INIT;
    struct engine engine = ENGINE_INIT;
    struct err e;

    send_answer(pieces);
    int r = engine_send(&engine, &(struct engine_request){"GET", "/"}, &reply, &e);
    if (r == 0) {
        CHECK(reply.status >= 100 && reply.status < 400);
        buf_printf(story, "%u %s %d %d %zu ", reply.status, reply.api_version, reply.from_podman,
                   reply.is_last, json_object_size(reply.path_stat));
        for (struct span piece; (r = reply_read(&reply, &piece, &e)) > 0;) {
            CHECK(piece.len > 0 && buf_add(story, piece));
        }
    }
    buf_printf(story, "%d %s", r, r < 0 ? e.msg : "");
    connection_drop(&engine.idle);
    fd_drop(&ends[1]);
}

static void play_attached(struct pieces *pieces, struct buf *story) {
    SCOPED(buf) struct buf errors = BUF_INIT(ERRORS_MAX);
    struct demux demux = {0};
    size_t len = pieces->rest.len;

    for (struct span piece; pieces_next(pieces, &piece);) {
        demux_feed(&demux, piece, story, &errors);
    }
    CHECK(!errors.overflowed && story->len + errors.len <= len);
    buf_printf(story, "%zu", errors.len);
    buf_add(story, buf_span(&errors));
}

void fuzz_engine(struct span input) {
    check_any_split(span_head(input, ANSWER_MAX), play_answer);
    check_any_split(input, play_attached);
}
