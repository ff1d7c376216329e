#include "guest/call.h"

#include "core/mem.h"
#include "guest/worker.h"

static int caller_gone(struct err *e) {
    return err_set(e, -ECONNRESET, "the caller has gone");
}

void call_reset(struct call *call) {
    struct channel channel = call->channel;

    free((char *)call->opening.user);
    buf_drop(&call->input);
    buf_drop(&call->reply);
    *call = CALL_INIT(-1, call->place);
    call->channel = channel;
}

static void take_frame(struct call *call, const struct frame *frame) {
    struct control control;

    if (frame->type == FRAME_OPEN) {
        call->opened = true;
        opening_code(DECODE_FROM(frame->body), &call->opening);
        call->opening.user = xstrdup(call->opening.user);
        call->channel.credit = FRAME_WINDOW;
        call->channel.consumed = 0;
    } else if (!call->opened) {
        return; /* it was on its way when the last call ended */
    } else if (frame->type == FRAME_DATA) {
        buf_add(&call->input, frame->body);
        channel_release(&call->channel, FRAME_HEADER_SIZE);
    } else if (frame->type == FRAME_EOF) {
        call->input_ended = true;
    } else if (frame->type == FRAME_CONTROL && control_code(DECODE_FROM(frame->body), &control)) {
        *(control.signal ? &call->stop : &call->resize) = control;
    }
}

int call_receive(struct call *call, struct err *e) {
    struct frame frame;
    int r = channel_flush(&call->channel) < 0 ? -EPIPE : channel_fill(&call->channel);

    while (r == 0 && (r = channel_next(&call->channel, &frame)) == 0) {
        take_frame(call, &frame);
    }
    return r == -EAGAIN ? 0 : caller_gone(e);
}

void call_consume(struct call *call, size_t len) {
    buf_consume(&call->input, len);
    channel_release(&call->channel, len);
}

int call_read_exactly(struct call *call, size_t len, struct buf *into, struct err *e) {
    if (len > buf_room(into)) {
        return err_set(e, -E2BIG, "the request is larger than %zu MiB", into->max / MIB);
    }
    while (len > 0) {
        if (call->input.len == 0 && call_receive(call, e) < 0) {
            return e->code;
        }
        struct span part = span_head(buf_span(&call->input), len);
        buf_add(into, part);
        call_consume(call, part.len);
        len -= part.len;
    }
    return 0;
}

int call_send(struct call *call, enum frame_type type, struct span bytes, struct err *e) {
    while (bytes.len > 0) {
        size_t room = channel_room(&call->channel);
        if (room == 0 ? call_receive(call, e) < 0
                      : channel_hold(&call->channel, type, span_shift(&bytes, room)) < 0) {
            return caller_gone(e);
        }
    }
    return 0;
}

int call_read_parcel(struct call *call, struct parcel_sink sink, struct err *e) {
    SCOPED(parcel_decoder) struct parcel_decoder decoder = PARCEL_DECODER_INIT(sink);

    while (call->input.len > 0 || !call->input_ended) {
        if ((call->input.len == 0 && call_receive(call, e) < 0) ||
            parcel_decoder_feed(&decoder, buf_span(&call->input), e) < 0) {
            return e->code;
        }
        call_consume(call, call->input.len);
    }
    return parcel_decoder_finish(&decoder, e);
}

static int send_output(void *call, struct span bytes, struct err *e) {
    return call_send(call, FRAME_DATA, bytes, e);
}

struct parcel_encoder call_parcel_encoder(struct call *call) {
    return PARCEL_ENCODER_INIT(send_output, call);
}

void call_end(struct call *call, const struct err *failure) {
    struct span reply = failure ? span_of("") : buf_span(&call->reply);
    struct err e;

    if (!call->opened) {
        return;
    }
    bool is_sent = call_send(call, FRAME_REPLY, reply, &e) == 0;
    bool stays = call->leaves_worker_free && !failure;
    if (stays) {
        channel_hold(&call->channel, WORKER_STAYS, span_of(""));
    }
    if (!is_sent || channel_end(&call->channel, failure) < 0 || !stays) {
        channel_drop(&call->channel);
    }
    call->opened = false;
}
