/*
 * request.h - one operation on its way through the keeper: what every call is built on.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "wire/channel.h"

/* Where an operation's output goes. Returning a failure abandons the operation with it. */
struct output {
    int (*write)(void *context, bool is_stderr, struct span bytes, struct err *e);
    void *context;
    void (*pause)(void *context); /* if set: no more has come for now, and the operation goes on */
};

struct request {
    const struct sandbox
        *sandbox; /* may be made NULL once it is open, unless it watches the gate */
    struct channel channel;
    struct buf message; /* the caller encodes the request here */
    struct span unsent; /* of the message */
    struct span input;  /* to send after it; borrowed */
    bool last_input;    /* nothing will follow `input` */
    bool input_closed;
    struct output output;    /* output is discarded if this is zeroed */
    struct gate_reader gate; /* for one that watches it */
    struct buf reply;
    bool ended;
};

#define REQUEST_INIT(its_sandbox)                            \
    ((struct request){.sandbox = (its_sandbox),              \
                      .channel = CHANNEL_INIT(-1),           \
                      .message = BUF_INIT(WIRE_MESSAGE_MAX), \
                      .reply = BUF_INIT(WIRE_MESSAGE_MAX)})

/* Cancels the operation, unless it has ended. */
void request_drop(struct request *request);

int request_open(struct request *request, enum operation operation, struct err *e);

/* Sends as much of the message and the input as there is credit for. */
void request_send(struct request *request);

void request_control(struct request *request, struct control control);

/* For the commands that ride on an operation's connection. */
void request_tell_gate(struct request *request, struct gate_command command);

/* Reads once, and deals with what came. The operation's own failure is returned from here. */
int request_receive(struct request *request, struct err *e);

/* Sends more input, and waits until all of it has gone. */
int request_feed(struct request *request, struct span bytes, const struct cancel *cancel,
                 struct err *e);

/* Sends and receives until the operation ends or is cancelled. */
int request_finish(struct request *request, const struct cancel *cancel, struct err *e);

/* All of the above, until the operation ends or is cancelled. */
int request_run(struct request *request, enum operation operation, const struct cancel *cancel,
                struct err *e);

int request_malformed_reply(struct err *e);
