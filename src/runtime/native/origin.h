/*
 * origin.h - what a native sandbox starts from: the host's folders, or an image of the store, which
 * is pulled or built first if it is missing.
 */
#pragma once

#include "image/store.h"
#include "runtime/native/storage.h"

struct origin {
    char *name;
    struct image image; /* held; with no id for the host's folders */
};

#define ORIGIN_INIT ((struct origin){.image = IMAGE_INIT})

void origin_drop(struct origin *origin);

int origin_open(struct origin *origin, const struct launch *launch, struct err *e);

/* A workspace stays on the very image that it was made from, whatever the spec says by now. */
int origin_open_kept(struct origin *origin, struct storage *storage, const struct launch *launch,
                     struct err *e);

/* As a runtime's inspect(). */
int origin_inspect(const char *name, const struct cancel *cancel, json_t **out, struct err *e);

static inline const struct image *origin_image(const struct origin *origin) {
    return origin->image.id ? &origin->image : NULL;
}
