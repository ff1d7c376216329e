/*
 * picture.h - pictures for a model: PNG, JPEG, GIF and WebP, known by their content.
 *
 * An image that a server refuses stays in the history and spoils every later request, so the
 * strictest common limits are checked here. The bytes are not trusted. Their framing is followed to
 * its end, and no pixel is decoded.
 */
#pragma once

#include "base/json.h"

#define PICTURE_BYTES_MAX (5 * MIB / 4 * 3) /* 5 MiB in base64 */
#define PICTURE_SIDE_MAX 8000

struct picture {
    const char *media_type;
    uint32_t width, height;
};

/* Goes by the first 16 bytes of a file. NULL if it is none of the four. */
const char *picture_media_type(struct span start);

/* The error's message is fit to follow the file's name and a colon. One byte more than
 * PICTURE_BYTES_MAX is enough to hear that a file is too large. */
int picture_inspect(struct span bytes, struct picture *out, struct err *e);

/* The same, and appends {"media_type", "data"} to the array `images`. `out` may be NULL. */
int picture_add(json_t *images, struct span bytes, struct picture *out, struct err *e);
