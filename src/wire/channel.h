/*
 * channel.h - one end of an operation: the client's, or the worker's.
 *
 * Each has a blocking socket to itself, whose other end relays to the shared stream and always
 * reads. This keeps the accounts of flow control; the waiting is the caller's.
 */
#pragma once

#include "core/err.h"
#include "wire/frame.h"

struct channel {
    int fd;
    struct buf in, held;
    size_t credit;   /* how much of the window is free for sending */
    size_t consumed; /* what the peer is owed credit for */
};

/* Takes `fd`, which may be -1. */
#define CHANNEL_INIT(socket_fd)                       \
    ((struct channel){.fd = (socket_fd),              \
                      .in = BUF_INIT(FRAME_WINDOW),   \
                      .held = BUF_INIT(FRAME_WINDOW), \
                      .credit = FRAME_WINDOW})

void channel_drop(struct channel *channel);

/* The longest body that a metered frame may have just now. */
size_t channel_room(const struct channel *channel);

int channel_send(struct channel *channel, enum frame_type type, struct span body);

/* Keeps a short frame back until the next send or flush, since each write wakes every process on
 * the way. The caller flushes before it waits. */
int channel_hold(struct channel *channel, enum frame_type type, struct span body);
int channel_flush(struct channel *channel);

/* Sends FRAME_END; `failure` is NULL after a success. */
int channel_end(struct channel *channel, const struct err *failure);

/* Reads once, blocking until there is something. -ECONNRESET if the peer has gone. */
int channel_fill(struct channel *channel);

/* The next frame that has been read, or -EAGAIN. FRAME_CREDIT is dealt with here. */
int channel_next(struct channel *channel, struct frame *out);

/* Says that frames of this cost have been dealt with, so the peer may send more. */
int channel_release(struct channel *channel, size_t cost);
