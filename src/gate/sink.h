/*
 * sink.h - where a stage of a connection puts what it passes on. A sink takes all that it is given,
 * and calls nothing of that stage.
 */
#pragma once

#include "core/span.h"

struct sink {
    void (*write)(void *context, struct span bytes);
    void *context;
};

static inline void sink_write(const struct sink *sink, struct span bytes) {
    if (bytes.len > 0) {
        sink->write(sink->context, bytes);
    }
}
