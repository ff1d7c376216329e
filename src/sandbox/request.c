#include "sandbox/request.h"

#include "base/socket.h"

void request_drop(struct request *request) {
    channel_drop(&request->channel);
    buf_drop(&request->message);
    buf_drop(&request->reply);
}

int request_malformed_reply(struct err *e) {
    return err_set(e, -EPROTO, "the sandbox sent a malformed reply");
}

void request_control(struct request *request, struct control control) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    control_code(ENCODE_TO(&body), &control);
    channel_send(&request->channel, FRAME_CONTROL, buf_span(&body));
}

static void hold_for_gate(struct request *request, struct gate_command command) {
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    gate_command_code(ENCODE_TO(&body), &command);
    channel_hold(&request->channel, FRAME_GATE, buf_span(&body));
}

void request_tell_gate(struct request *request, struct gate_command command) {
    hold_for_gate(request, command);
    channel_flush(&request->channel);
}

int request_open(struct request *request, enum operation operation, struct err *e) {
    SCOPED(buf) struct buf opening = BUF_INIT(FRAME_BODY_MAX);
    const char *user = request->sandbox->user;

    if (request->message.overflowed) {
        return err_set(e, -E2BIG, "the request is larger than %zu MiB", request->message.max / MIB);
    }
    if (user && strlen(user) > OPENING_USER_MAX) {
        return err_set(e, -EINVAL, "a user's name may have %d bytes", OPENING_USER_MAX);
    }
    int fd = socket_connect_unix(request->sandbox->started.socket_path, e);
    if (fd < 0) {
        bool keeper_gone = fd == -ENOENT || fd == -ECONNREFUSED;
        return keeper_gone ? sandbox_explain_loss(request->sandbox, e) : fd;
    }
    request->channel.fd = fd;
    if (request->gate.read) {
        bool can_ask = request->sandbox->observer.ask != NULL;
        hold_for_gate(request, (struct gate_command){GATE_WATCH, .number = can_ask});
    }
    request->unsent = buf_span(&request->message);
    opening_code(ENCODE_TO(&opening),
                 &(struct opening){operation, (uint32_t)request->unsent.len, user});
    channel_hold(&request->channel, FRAME_OPEN, buf_span(&opening));
    return 0;
}

/* A keeper that has gone is noticed by request_receive(). */
void request_send(struct request *request) {
    struct channel *channel = &request->channel;

    for (;;) {
        struct span *next = request->unsent.len > 0 ? &request->unsent : &request->input;
        if (next->len == 0 && request->last_input && !request->input_closed) {
            request->input_closed = true;
            channel_hold(channel, FRAME_EOF, span_of(""));
        }
        struct span piece = span_shift(next, channel_room(channel));
        if (piece.len == 0 || channel_hold(channel, FRAME_DATA, piece) < 0) {
            break;
        }
    }
    channel_flush(channel);
}

static int take_frame(struct request *request, const struct frame *frame, struct err *e) {
    const struct output *output = &request->output;

    if (frame->type == FRAME_END) {
        request->ended = true;
        int r = ending_decode(frame->body, e);
        /* These codes mean something to our callers, and are not the guest's to use. */
        return sandbox_is_fatal(r) ? (e->code = -EIO) : r;
    }
    if (frame->type == FRAME_NOTICE) {
        sandbox_notify(request->sandbox, frame->body);
        return 0;
    }
    if (frame->type == FRAME_GATE) {
        bool is_read = request->gate.read && request->gate.read(request->gate.context, frame->body);
        return is_read ? 0 : request_malformed_reply(e);
    }
    if (frame->type == FRAME_REPLY) {
        if (!buf_add(&request->reply, frame->body)) {
            return request_malformed_reply(e);
        }
    } else if (output->write &&
               output->write(output->context, frame->type == FRAME_STDERR, frame->body, e) < 0) {
        return e->code;
    }
    channel_release(&request->channel, frame_cost(frame));
    return 0;
}

int request_receive(struct request *request, struct err *e) {
    struct frame frame;

    int r = channel_fill(&request->channel);
    while (r == 0 && !request->ended && (r = channel_next(&request->channel, &frame)) == 0) {
        if (take_frame(request, &frame, e) < 0) {
            return e->code;
        }
    }
    if (!request->ended && request->output.pause) {
        request->output.pause(request->output.context);
    }
    return r == 0 || r == -EAGAIN ? 0 : sandbox_explain_loss(request->sandbox, e);
}

static int await(struct request *request, const struct cancel *cancel, struct err *e) {
    struct pollfd readable = {request->channel.fd, POLLIN, 0};

    return cancel_poll(cancel, &readable, 1, CLOCK_NEVER, e) < 0 ? e->code
                                                                 : request_receive(request, e);
}

int request_feed(struct request *request, struct span bytes, const struct cancel *cancel,
                 struct err *e) {
    int r = 0;

    request->input = bytes;
    for (request_send(request); r == 0 && request->input.len > 0; request_send(request)) {
        r = request->ended ? request_malformed_reply(e) : await(request, cancel, e);
    }
    request->input = span_of("");
    return r;
}

int request_finish(struct request *request, const struct cancel *cancel, struct err *e) {
    int r = 0;

    while (r == 0 && !request->ended) {
        request_send(request);
        r = await(request, cancel, e);
    }
    return r;
}

int request_run(struct request *request, enum operation operation, const struct cancel *cancel,
                struct err *e) {
    return request_open(request, operation, e) < 0 ? e->code : request_finish(request, cancel, e);
}
