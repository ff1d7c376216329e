/*
 * backlog.h - input that a parser has left for later. Bytes are copied only if it does leave some.
 */
#pragma once

#include "core/buf.h"

/* All that the parser has yet to take. */
static inline struct span backlog_with(struct buf *backlog, struct span fresh) {
    if (backlog->len == 0) {
        return fresh;
    }
    buf_add(backlog, fresh);
    return buf_span(backlog);
}

/* `rest` is what it left of that. False if anything has found no room. */
static inline bool backlog_keep(struct buf *backlog, struct span rest) {
    if (backlog->len == 0) {
        buf_add(backlog, rest);
    } else {
        buf_consume(backlog, backlog->len - rest.len);
    }
    bool is_whole = !backlog->overflowed;
    if (backlog->len == 0) {
        buf_drop(backlog);
    }
    return is_whole;
}
