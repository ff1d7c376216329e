/*
 * link.h - a socket that carries frames, on the keeper's event loop. Sending never blocks.
 */
#pragma once

#include <uv.h>

#include "wire/frame.h"

struct link;

struct link_ops {
    /* Adds what was read to `frames`, less its wrapping. NULL if it has none. */
    void (*unwrap)(void *owner, struct span in, struct buf *frames);
    void (*on_frame)(void *owner, struct frame *frame);

    /* The link is closed already: at the end of the stream (0), for a garbled frame (-EPROTO),
     * or because the peer has left too much unread (-ENOBUFS). */
    void (*on_end)(void *owner, int code);
};

/* Takes `fd`. `queue_max` is how much the peer may leave unread. */
struct link *link_new(uv_loop_t *loop, int fd, size_t queue_max, const struct link_ops *ops,
                      void *owner);

/* Calls nothing back; a failure comes through on_end(), later. */
void link_send(struct link *link, const struct frame *frame);

/* Writes now what would be written at the end of this turn. Returns how many bytes are left. */
size_t link_flush(struct link *link);

/* As link_close(), but hands over the socket. */
int link_release(struct link *link);

/* The link frees itself, and calls nothing more. It may be closed from its own callbacks. */
void link_close(struct link *link);
