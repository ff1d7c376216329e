/*
 * sse.h - server-sent events, from bytes that arrive in any pieces. No I/O.
 */
#pragma once

#include "core/buf.h"

#define SSE_EVENT_MAX (32 * MIB)

struct sse {
    struct buf line, name, data;
    bool has_data;
    bool is_stream; /* some event has had data */
    bool delivered; /* `name` and `data` are those of the last event */
    bool after_cr;  /* a newline now would end no further line */
    bool past_first_line;
};

struct sse_event {
    struct span name, data; /* valid until the next call */
};

#define SSE_INIT                                   \
    ((struct sse){.line = BUF_INIT(SSE_EVENT_MAX), \
                  .name = BUF_INIT(SSE_EVENT_MAX), \
                  .data = BUF_INIT(SSE_EVENT_MAX)})

void sse_drop(struct sse *sse);

/* Takes bytes off `in` until an event is whole (1), they run out (0), or it is -EMSGSIZE. */
int sse_next(struct sse *sse, struct span *in, struct sse_event *out);
