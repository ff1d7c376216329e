/*
 * trunk.h - many TCP connections, each a "line", over the one stream between keeper and guest.
 *
 * Both ends run this same code. A line joins a socket here to a socket at the peer, and has a
 * channel of its own: FRAME_OPEN starts it, FRAME_DATA and FRAME_EOF carry each direction,
 * FRAME_CREDIT lets the other end send more, and FRAME_CLOSE breaks it off.
 *
 * An end grants credit only as its socket takes the bytes, and the more lines there are, the less
 * each gets. So a reader that stalls holds up nobody else, and memory has a ceiling. The peer is
 * not trusted to keep to this.
 */
#pragma once

#include "core/err.h"
#include "wire/frame.h"
#include "wire/network.h"

#define TRUNK_LINES_MAX 2048
#define TRUNK_BUCKETS 256

/* An owner whose queue to the peer holds more than this leaves `epoll` alone until it has drained,
 * so that a command's frames never wait behind much. */
#define TRUNK_QUEUE_ENOUGH (256 * KIB)

/* What a line may send before it has been granted anything, and the least that it is kept at. */
#define LINE_WINDOW_MIN (16 * KIB)

struct line;

/* Stands between the two sides of a line, and passes on what it sees fit. */
struct line_filter {
    void (*from_peer)(void *context, struct span bytes);
    void (*from_socket)(void *context, struct span bytes);
    void (*peer_ended)(void *context);
    void (*socket_ended)(void *context);
    void (*closed)(void *context); /* the line is about to be freed */
};

struct trunk_ops {
    void (*send)(void *owner, const struct frame *frame);

    /* The peer has opened a line, which has no socket yet. */
    void (*on_line)(void *owner, struct line *line, const struct line_opening *opening);
};

enum trunk_end {
    TRUNK_GUEST,
    TRUNK_KEEPER,
};

struct trunk {
    int epoll; /* readable when trunk_serve() has work */
    size_t line_count, lines_max;

    /* The rest is private. */
    enum trunk_end end;
    const struct trunk_ops *ops;
    void *owner;
    uint32_t last_serial;
    struct line *buckets[TRUNK_BUCKETS], *unsettled;
};

int trunk_init(struct trunk *trunk, enum trunk_end end, const struct trunk_ops *ops, void *owner,
               struct err *e);

/* Resets every socket, and sends nothing. */
void trunk_drop(struct trunk *trunk);

/* Takes a frame whose channel is above TRUNK_CHANNEL. False if it breaks the rules. */
bool trunk_take(struct trunk *trunk, const struct frame *frame);

/* Reads and writes some of the sockets that are ready. */
void trunk_serve(struct trunk *trunk);

/* Does what all other calls leave for later: credit, endings, and freeing. The owner calls it
 * before it next waits, and never from a filter. */
void trunk_settle(struct trunk *trunk);

static inline bool trunk_is_full(const struct trunk *trunk) {
    return trunk->line_count >= trunk->lines_max;
}

/* Opens a line for a connected, non-blocking socket, which it takes. */
void trunk_open(struct trunk *trunk, int fd, struct line_opening opening);

/* Takes a non-blocking socket, which may still be connecting; or -1, to have none. One that the
 * line had before is closed. */
void line_attach(struct line *line, int fd);

/* Ends the line now, and resets the sockets at both ends. */
void line_cut(struct line *line);

/* What follows is for filters. Without one, bytes and endings pass straight through. */

void line_set_filter(struct line *line, const struct line_filter *filter, void *context);
void line_to_socket(struct line *line, struct span bytes);
void line_to_peer(struct line *line, struct span bytes);

/* Each takes effect after the bytes that went before it. The line goes when both have. */
void line_end_socket(struct line *line);
void line_end_peer(struct line *line);

/* While paused, the peer is granted no more. What it was granted before may still come. */
void line_pause(struct line *line, bool paused);
