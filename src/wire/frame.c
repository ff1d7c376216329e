#include "wire/frame.h"

#include <arpa/inet.h>
#include <sys/uio.h>

/* From this size on, a write of its own costs less than a copy into the queue. */
#define WORTH_A_WRITE (32 * KIB)

int frame_parse(struct span in, struct frame *out) {
    uint32_t words[2];

    if (in.len < FRAME_HEADER_SIZE) {
        return -EAGAIN;
    }
    memcpy(words, span_shift(&in, sizeof words).ptr, sizeof words);
    uint32_t type = ntohl(words[0]) >> 24;
    size_t len = ntohl(words[0]) & 0xffffff;
    if (type == 0 || type >= FRAME_TYPE_LIMIT) {
        return -EPROTO;
    }
    if (len > FRAME_BODY_MAX) {
        return -EMSGSIZE;
    }
    if (len > in.len) {
        return -EAGAIN;
    }
    *out = (struct frame){(enum frame_type)type, ntohl(words[1]), span_head(in, len)};
    return 0;
}

int frame_next(struct buf *in, struct frame *out) {
    int r = frame_parse(buf_span(in), out);
    if (r == 0) {
        buf_consume(in, FRAME_HEADER_SIZE + out->body.len);
    }
    return r;
}

void frame_header(const struct frame *frame, char header[FRAME_HEADER_SIZE]) {
    assert(frame->body.len <= FRAME_BODY_MAX);
    uint32_t words[2] = {htonl((uint32_t)frame->type << 24 | (uint32_t)frame->body.len),
                         htonl(frame->channel)};
    memcpy(header, words, sizeof words);
}

bool frame_append(struct buf *out, const struct frame *frame) {
    char *header = buf_reserve(out, FRAME_HEADER_SIZE + frame->body.len);
    if (!header) {
        return false;
    }
    frame_header(frame, header);
    buf_commit(out, FRAME_HEADER_SIZE);
    return buf_add(out, frame->body);
}

bool frame_send(int fd, struct buf *queue, const struct frame *frame) {
    char header[FRAME_HEADER_SIZE];

    if (frame->body.len < WORTH_A_WRITE || queue->len >= WORTH_A_WRITE ||
        buf_room(queue) < sizeof header + frame->body.len) {
        return frame_append(queue, frame);
    }
    frame_header(frame, header);
    struct iovec all[] = {{queue->ptr, queue->len},
                          {header, sizeof header},
                          {(char *)frame->body.ptr, frame->body.len}};
    ssize_t put = writev(fd, all, COUNT(all));
    size_t sent = (size_t)MAX(put, 0), queued = queue->len;

    buf_consume(queue, MIN(sent, queued));
    sent -= MIN(sent, queued);
    buf_add(queue, span_after((struct span){header, sizeof header}, sent));
    return buf_add(queue, span_after(frame->body, sent - MIN(sent, sizeof header)));
}

size_t frame_cost(const struct frame *frame) {
    bool metered =
        frame->type == FRAME_DATA || frame->type == FRAME_STDERR || frame->type == FRAME_REPLY;
    return metered ? FRAME_HEADER_SIZE + frame->body.len : 0;
}
