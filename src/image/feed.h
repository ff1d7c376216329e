/*
 * feed.h - a file or a pipe as a source, which tells the user how far it has been read.
 */
#pragma once

#include "base/notice.h"
#include "image/source.h"

/* Zero what follows `label`, unless `total` is known. */
struct reading {
    const struct notifier *notifier;
    const struct cancel *cancel;
    const char *label;
    uint64_t done, total;
};

struct feed {
    int fd;
    struct reading *reading;
    struct buf piece;
};

/* Takes `fd`. */
#define FEED_INIT(fd, reading) ((struct feed){(fd), (reading), BUF_INIT(256 * KIB)})

void feed_drop(struct feed *feed);

struct source feed_source(struct feed *feed);
