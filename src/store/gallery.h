/*
 * gallery.h - a conversation's images, each stored once however many compactions carry it over.
 *
 * In a stored message an image has the "number" of its row in place of its "data".
 */
#pragma once

#include "store/store.h"

/* Within a transaction. `*out` is `body`, a message or an array of them, as it is to be stored. */
int gallery_put(struct store *store, const char *id, json_t *body, json_t **out, struct err *e);

/* For reading. All messages that have an image share one copy of it. */
struct gallery {
    struct store *store;
    const char *id;
    json_t *read; /* starts as NULL */
};

void gallery_drop(struct gallery *gallery);

/* Gives a stored message its images back. False if one cannot be read. */
bool gallery_fill(struct gallery *gallery, json_t *message);
