/*
 * secret_mask.h - passes a stream on with a star for each byte of a secret. No I/O.
 *
 * The length never changes, so whatever frames the stream stays true. Only bytes that could still
 * begin a secret are held back, and only those are copied.
 */
#pragma once

#include "core/buf.h"
#include "gate/secret_matcher.h"
#include "gate/sink.h"

struct mask {
    const struct matcher *matcher;
    struct sink out;
    struct match match;
    struct buf held;
    size_t starred;     /* how many of the last bytes are stars already */
    uint64_t passed;    /* how many have gone out, framing aside */
    struct buf framing; /* that which waits behind held bytes, each with its place */
};

/* Borrows the matcher. With none, all is passed straight on. */
void mask_init(struct mask *mask, const struct matcher *matcher, struct sink out);
void mask_drop(struct mask *mask);

void mask_write(struct mask *mask, struct span bytes);

/* Bytes that the receiver will take out again, such as a chunk's size. They keep their place and
 * are not searched, and a secret is found even with them in its middle. */
void mask_write_framing(struct mask *mask, struct span bytes);

/* The message is over: passes on what was held back. If that does turn out to begin a secret,
 * the rest is masked in the next message. */
void mask_end(struct mask *mask);

/* Adds a text that is complete to `out`, masked. */
void mask_add(struct buf *out, const struct matcher *matcher, struct span text);
