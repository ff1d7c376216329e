#include "sandbox/gate.h"

#include "base/socket.h"
#include "core/fd.h"
#include "wire/channel.h"
#include "wire/message.h"

static int next_frame(struct channel *channel, struct frame *out, const struct cancel *cancel,
                      struct err *e) {
    int r;

    while ((r = channel_next(channel, out)) == -EAGAIN) {
        if (cancel_poll(cancel, &(struct pollfd){channel->fd, POLLIN, 0}, 1, CLOCK_NEVER, e) < 0) {
            return e->code;
        }
        if ((r = channel_fill(channel)) < 0) {
            break;
        }
    }
    return r < 0 ? err_set(e, -ECONNRESET, "the sandbox's keeper hung up") : 0;
}

int gate_send(const char *socket_path, struct gate_command command, struct err *e) {
    SCOPED(channel) struct channel channel = CHANNEL_INIT(socket_connect_unix(socket_path, e));
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    if (channel.fd >= 0) {
        gate_command_code(ENCODE_TO(&body), &command);
        channel_send(&channel, FRAME_GATE, buf_span(&body));
    }
    return fd_take(&channel.fd);
}

int gate_call(const char *socket_path, struct gate_command command, struct gate_reader reader,
              const struct cancel *cancel, struct err *e) {
    SCOPED(channel) struct channel channel = CHANNEL_INIT(gate_send(socket_path, command, e));
    struct frame frame;

    if (channel.fd < 0) {
        return e->code;
    }
    while (next_frame(&channel, &frame, cancel, e) == 0) {
        if (frame.type == FRAME_END) {
            return ending_decode(frame.body, e);
        }
        if (frame.type == FRAME_GATE && reader.read && !reader.read(reader.context, frame.body)) {
            return err_set(e, -EPROTO, "the sandbox's keeper sent a malformed reply");
        }
    }
    return e->code;
}

bool gate_pass_record(void *context, struct span body) {
    const struct observer *observer = context;
    struct gate_record record;

    if (!gate_record_code(DECODE_FROM(body), &record)) {
        return false;
    }
    if (observer->tell) {
        observer->tell(observer->context, &record);
    }
    return true;
}

const char *record_target(char out[TARGET_TEXT_SIZE], const struct gate_record *record) {
    bool is_ipv6 = strchr(record->host, ':') != NULL;

    snprintf(out, TARGET_TEXT_SIZE, "%s%s%s:%u", is_ipv6 ? "[" : "", record->host,
             is_ipv6 ? "]" : "", record->port);
    return out;
}
