/*
 * source.h - bytes that are pulled, piece by piece: from a file, a pipe or a registry.
 */
#pragma once

#include "base/cancel.h"
#include "core/buf.h"

struct source {
    /* As http_read(): 1 with a piece that lasts until the next call, or 0 at the end. */
    int (*read)(void *context, struct span *out, struct err *e);
    void *context;
};

/* Fails with -EFBIG if there is more than `into` takes. */
int source_read_all(struct source source, struct buf *into, struct err *e);
