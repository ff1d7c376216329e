/*
 * exchange_websocket.h - follows the frames that a WebSocket server sends, for the mask. No I/O.
 *
 * The mask must know where a message ends, or one whose last byte could begin a secret would wait
 * for the next. From anything that is not a plain frame on, the stream is masked as mere bytes.
 */
#pragma once

#include "gate/secret_mask.h"

/* All zeroes at first. */
struct websocket {
    uint64_t left; /* of this frame's payload */
    bool ends_message;
    bool is_lost;
};

/* Takes all of `in` but the beginning of a frame. */
void websocket_pass(struct websocket *websocket, struct span *in, struct mask *mask);
