/*
 * secret_matcher.h - finds many texts at once in a stream, in time linear in the stream.
 */
#pragma once

#include "core/span.h"

struct matcher;

struct matcher *matcher_new(void);
void matcher_free(struct matcher *matcher);

/* Add every text, then finish, then scan. An empty text is never found. */
void matcher_add(struct matcher *matcher, struct span text);
void matcher_finish(struct matcher *matcher);

/* Where a scan has got to. All zeroes at the start of a stream. */
struct match {
    uint32_t node;
    uint32_t found;     /* the length of the longest text that ends here, or 0 */
    uint32_t undecided; /* how many of the last bytes could still begin one */
};

/* Reads until a text ends, or `bytes` do. Returns how many it has read. */
size_t matcher_scan(const struct matcher *matcher, struct match *match, struct span bytes);
