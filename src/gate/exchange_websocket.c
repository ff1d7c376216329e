#include "gate/exchange_websocket.h"

/* RFC 6455, section 5.2. */
enum {
    IS_FINAL = 0x80,
    IS_CONTROL = 0x08,
    LAST_KIND = 2, /* of data frames, and of control frames */
    SHORT_MAX = 125,
    LENGTH_IN_2 = 126,
    LENGTH_IN_8 = 127,
};

/* Returns the length of the header that `in` starts with, -EAGAIN or -EPROTO. */
static int parse_header(struct span in, uint64_t *payload_len) {
    const uint8_t *bytes = (const uint8_t *)in.ptr;
    bool is_control = bytes[0] & IS_CONTROL;

    if ((bytes[0] & ~(IS_FINAL | IS_CONTROL)) > LAST_KIND ||
        (is_control && !(bytes[0] & IS_FINAL))) {
        return -EPROTO;
    }
    if (in.len < 2) {
        return -EAGAIN;
    }
    if (bytes[1] > (is_control ? SHORT_MAX : LENGTH_IN_8)) {
        return -EPROTO;
    }
    size_t len = bytes[1] == LENGTH_IN_8 ? 10 : bytes[1] == LENGTH_IN_2 ? 4 : 2;
    if (in.len < len) {
        return -EAGAIN;
    }
    *payload_len = len == 2 ? bytes[1] : 0;
    for (size_t i = 2; i < len; i++) {
        *payload_len = *payload_len << 8 | bytes[i];
    }
    return (int)len;
}

/* A control frame may come in the middle of a message, and is no part of it. */
static int pass_control_frame(struct span *in, size_t header_len, size_t len, struct mask *mask) {
    SCOPED(buf) struct buf frame = BUF_INIT(header_len + len);

    if (in->len < frame.max) {
        return -EAGAIN;
    }
    buf_add(&frame, span_shift(in, header_len));
    mask_add(&frame, mask->matcher, span_shift(in, len));
    mask_write_framing(mask, buf_span(&frame));
    return 0;
}

static int start_frame(struct websocket *websocket, struct span *in, struct mask *mask) {
    uint8_t first = (uint8_t)in->ptr[0];
    uint64_t len = 0;

    int header_len = parse_header(*in, &len);
    if (header_len < 0) {
        return header_len;
    }
    if (first & IS_CONTROL) {
        return pass_control_frame(in, (size_t)header_len, len, mask);
    }
    mask_write_framing(mask, span_shift(in, (size_t)header_len));
    websocket->left = len;
    websocket->ends_message = first & IS_FINAL;
    return 0;
}

void websocket_pass(struct websocket *websocket, struct span *in, struct mask *mask) {
    while (in->len > 0 && !websocket->is_lost) {
        int r = websocket->left > 0 ? 0 : start_frame(websocket, in, mask);
        if (r == -EAGAIN) {
            return;
        }
        websocket->is_lost = r < 0;

        struct span piece = span_shift(in, MIN(websocket->left, in->len));
        mask_write(mask, piece);
        websocket->left -= piece.len;
        if (websocket->left == 0 && websocket->ends_message) {
            websocket->ends_message = false;
            mask_end(mask);
        }
    }
    mask_write(mask, span_shift(in, in->len));
}
