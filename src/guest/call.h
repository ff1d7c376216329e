/*
 * call.h - a worker's view of its operation: input to consume, output to send, a reply to fill.
 */
#pragma once

#include "guest/setup.h"
#include "parcel/parcel.h"
#include "wire/channel.h"
#include "wire/message.h"

struct call {
    const struct place *place;
    struct channel channel;
    bool opened;             /* and not yet ended */
    bool leaves_worker_free; /* if it ends well, the same worker may be given the next call */
    struct opening opening;
    struct identity user; /* whom it runs as */
    struct buf input;     /* received, and not yet consumed */
    bool input_ended;
    struct control stop;   /* the latest such request; its signal is 0 if there is none */
    struct control resize; /* likewise, with no rows */
    struct buf reply;      /* sent when the call ends well */
};

#define CALL_INIT(socket_fd, its_place)                \
    ((struct call){.place = (its_place),               \
                   .channel = CHANNEL_INIT(socket_fd), \
                   .input = BUF_INIT(FRAME_WINDOW),    \
                   .reply = BUF_INIT(WIRE_MESSAGE_MAX)})

/* Lets go of an ended call, and keeps the channel for the next. */
void call_reset(struct call *call);

/* Waits for the caller to send something, and takes it in. Fails if the caller has gone. */
int call_receive(struct call *call, struct err *e);

/* Drops the first `len` bytes of the input, which lets the caller send more. */
void call_consume(struct call *call, size_t len);

int call_read_exactly(struct call *call, size_t len, struct buf *into, struct err *e);

/* Sends all of `bytes`, waiting for credit as needed. A little may be held back until the call next
 * waits, or ends. */
int call_send(struct call *call, enum frame_type type, struct span bytes, struct err *e);

/* The rest of the input as a parcel; and an encoder that sends one as output. */
int call_read_parcel(struct call *call, struct parcel_sink sink, struct err *e);
struct parcel_encoder call_parcel_encoder(struct call *call);

/* Sends the reply or, if given, the failure. Only the first ending counts. Closes the channel,
 * unless the worker is free for another call. */
void call_end(struct call *call, const struct err *failure);
