#include "wire/channel.h"

#include <sys/socket.h>

#include "core/fd.h"
#include "wire/message.h"

/* Past this, the copy costs more than a write of its own. */
#define HELD_MAX (32 * KIB)

void channel_drop(struct channel *channel) {
    fd_drop(&channel->fd);
    buf_drop(&channel->in);
    buf_drop(&channel->held);
}

size_t channel_room(const struct channel *channel) {
    size_t room = channel->credit > FRAME_HEADER_SIZE ? channel->credit - FRAME_HEADER_SIZE : 0;
    return MIN(room, FRAME_BODY_MAX);
}

static void spend(struct channel *channel, const struct frame *frame) {
    assert(frame_cost(frame) <= channel->credit);
    channel->credit -= frame_cost(frame);
}

/* What is held, and then the body of its last frame. */
static int write_out(struct channel *channel, struct span body) {
    struct buf *front = &channel->held;

    while (front->len + body.len > 0) {
        struct iovec parts[] = {{front->ptr, front->len}, {(char *)body.ptr, body.len}};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
        ssize_t sent = sendmsg(channel->fd, &message, MSG_NOSIGNAL);
        if (sent >= 0) {
            size_t of_front = MIN(front->len, (size_t)sent);
            buf_consume(front, of_front);
            span_shift(&body, (size_t)sent - of_front);
        } else if (errno != EINTR) {
            buf_clear(front);
            return -errno;
        }
    }
    return 0;
}

int channel_send(struct channel *channel, enum frame_type type, struct span body) {
    struct frame frame = {type, 0, body};

    spend(channel, &frame);
    frame_header(&frame, buf_reserve(&channel->held, FRAME_HEADER_SIZE));
    buf_commit(&channel->held, FRAME_HEADER_SIZE);
    return write_out(channel, body);
}

int channel_hold(struct channel *channel, enum frame_type type, struct span body) {
    struct frame frame = {type, 0, body};

    if (channel->held.len + body.len > HELD_MAX) {
        return channel_send(channel, type, body);
    }
    spend(channel, &frame);
    frame_append(&channel->held, &frame);
    return 0;
}

int channel_flush(struct channel *channel) {
    return write_out(channel, span_of(""));
}

int channel_end(struct channel *channel, const struct err *failure) {
    SCOPED(buf) struct buf body = BUF_INIT(ENDING_MAX);
    ending_encode(&body, failure);
    return channel_send(channel, FRAME_END, buf_span(&body));
}

int channel_fill(struct channel *channel) {
    ssize_t got = fd_read(channel->fd, &channel->in, FRAME_HEADER_SIZE + FRAME_BODY_MAX);
    return got > 0 ? 0 : got == 0 ? -ECONNRESET : (int)got;
}

int channel_next(struct channel *channel, struct frame *out) {
    int r;
    while ((r = frame_next(&channel->in, out)) == 0 && out->type == FRAME_CREDIT) {
        uint32_t credit = 0;
        if (!codec_u32(DECODE_FROM(out->body), &credit) ||
            credit > FRAME_WINDOW - channel->credit) {
            return -EPROTO;
        }
        channel->credit += credit;
    }
    return r;
}

int channel_release(struct channel *channel, size_t cost) {
    channel->consumed += cost;
    if (channel->consumed < FRAME_CREDIT_MIN) {
        return 0;
    }
    SCOPED(buf) struct buf body = BUF_INIT(sizeof(uint32_t));
    codec_u32(ENCODE_TO(&body), &(uint32_t){(uint32_t)channel->consumed});
    channel->consumed = 0;
    return channel_send(channel, FRAME_CREDIT, buf_span(&body));
}
