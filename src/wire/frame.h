/*
 * frame.h - the messages that cross every link: client to keeper, keeper to guest, guest to worker.
 *
 * A frame is a type (1 byte), a length (3), a channel (4), all big-endian, and that many bytes.
 * Channel 0 is the link itself; every other is one operation, or one TCP connection with rules of
 * its own (trunk.h). "Down" is towards the guest.
 *
 * Sandboxed code may have taken over the guest, so no length is believed until checked. Parsing
 * neither allocates nor does I/O; results point into the caller's input.
 */
#pragma once

#include "core/buf.h"

#define FRAME_HEADER_SIZE ((size_t)8)
#define FRAME_BODY_MAX (128 * KIB)

/* Flow control, per channel and direction: a sender may have FRAME_WINDOW bytes of metered frames,
 * headers included, that the receiver has not yet given back with FRAME_CREDIT. So every hop can
 * always read, and no slow operation holds up another. */
#define FRAME_WINDOW (512 * KIB)
#define FRAME_CREDIT_MIN (FRAME_WINDOW / 4)

enum frame_type {
    FRAME_HELLO = 1, /* channel 0: what to set up; then, up, what was set up */
    FRAME_NOTICE,    /* keeper to client: progress at the start, and what was set aside */
    FRAME_OPEN,      /* down: starts an operation */
    FRAME_DATA,      /* metered. Down: the request, then any input. Up: output */
    FRAME_STDERR,    /* metered, up: a program's second output */
    FRAME_REPLY,     /* metered, up: a piece of the operation's reply */
    FRAME_EOF,       /* down: no more input */
    FRAME_CONTROL,   /* down: stop or resize a program. Channel 0: a heartbeat, and its echo */
    FRAME_CREDIT,    /* either way: this many bytes were consumed */
    FRAME_END,       /* up: the last frame of its channel, with the error if there was one */
    FRAME_CLOSE,     /* down: nobody is listening any more */
    FRAME_GATE,      /* between client and keeper: see gate/message.h */
    FRAME_TYPE_LIMIT
};

struct frame {
    enum frame_type type;
    uint32_t channel;
    struct span body;
};

/* Reads the frame that `in` starts with. Fails with -EAGAIN if more bytes are needed, -EMSGSIZE if
 * the body is too long or -EPROTO if the type is unknown. */
int frame_parse(struct span in, struct frame *out);

/* The same, and consumes it. The body stays valid until `in` is next added to. */
int frame_next(struct buf *in, struct frame *out);

void frame_header(const struct frame *frame, char header[FRAME_HEADER_SIZE]);

/* Adds the whole frame or, if it does not fit, nothing. */
bool frame_append(struct buf *out, const struct frame *frame);

/* The same for the queue of a non-blocking descriptor, but a long frame is written at once, as far
 * as it goes. A failure is left for the next write to find. SIGPIPE must be ignored. */
bool frame_send(int fd, struct buf *queue, const struct frame *frame);

/* How much of the window a frame takes. */
size_t frame_cost(const struct frame *frame);
