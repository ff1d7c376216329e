#include "image/feed.h"

#include "core/fd.h"

void feed_drop(struct feed *feed) {
    fd_drop(&feed->fd);
    buf_drop(&feed->piece);
}

static int read_piece(void *context, struct span *out, struct err *e) {
    struct feed *feed = context;
    struct reading *reading = feed->reading;

    buf_clear(&feed->piece);
    if (cancel_poll(reading->cancel, &(struct pollfd){feed->fd, POLLIN, 0}, 1, CLOCK_NEVER, e) <
        0) {
        return e->code;
    }
    ssize_t got = fd_read(feed->fd, &feed->piece, feed->piece.max);
    if (got < 0) {
        return err_set(e, (int)got, "read it: %s", strerror((int)-got));
    }
    reading->done += (uint64_t)got;
    struct notice notice = {NOTICE_PROGRESS, reading->label, reading->done, reading->total};
    reading->notifier->notify(reading->notifier->context, &notice);
    *out = buf_span(&feed->piece);
    return got > 0;
}

struct source feed_source(struct feed *feed) {
    return (struct source){read_piece, feed};
}
