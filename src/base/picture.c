#include "base/picture.h"

#include "base/base64.h"
#include "base/text.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"
#define JPEG_END 0xd9

/* Past the end it yields zeros, so a parser reads on and checks once. */
struct reader {
    struct span rest;
    bool is_short;
};

static struct span take(struct reader *r, size_t len) {
    r->is_short |= len > r->rest.len;
    return span_shift(&r->rest, len);
}

static uint32_t big_endian(struct reader *r, size_t len) {
    struct span bytes = take(r, len);
    uint32_t value = 0;

    for (size_t i = 0; i < bytes.len; i++) {
        value = value << 8 | (uint8_t)bytes.ptr[i];
    }
    return value;
}

static uint32_t little_endian(struct reader *r, size_t len) {
    return __builtin_bswap32(big_endian(r, len)) >> (32 - 8 * len);
}

static uint32_t byte(struct reader *r) {
    return big_endian(r, 1);
}

/* Each of these returns whether the file holds a picture, and an end. */

static bool read_png(struct reader *r, struct picture *image) {
    bool has_pixels = false;

    take(r, strlen(PNG_SIGNATURE));
    while (!r->is_short) {
        uint32_t len = big_endian(r, 4);
        struct span type = take(r, 4);
        struct reader chunk = {take(r, len)};

        take(r, 4); /* the checksum */
        if (span_is(type, "IHDR")) {
            image->width = big_endian(&chunk, 4);
            image->height = big_endian(&chunk, 4);
        } else if (span_is(type, "IEND")) {
            break;
        }
        has_pixels |= span_is(type, "IDAT");
    }
    return has_pixels;
}

/* Skips the coded pixels too, among which 0xff is followed by 0 or by a restart marker. */
static uint32_t next_jpeg_marker(struct reader *r) {
    for (uint32_t before = 0, c = 0; !r->is_short; before = c) {
        c = byte(r);
        if (before == 0xff && c >= 0xc0 && c != 0xff && (c < 0xd0 || c > 0xd8)) {
            return c;
        }
    }
    return JPEG_END;
}

static bool read_jpeg(struct reader *r, struct picture *image) {
    bool has_pixels = false;

    for (uint32_t marker; (marker = next_jpeg_marker(r)) != JPEG_END;) {
        uint32_t len = big_endian(r, 2);
        struct reader segment = {take(r, MAX(len, 2) - 2)};
        bool is_table = marker == 0xc4 || marker == 0xc8 || marker == 0xcc;

        if (marker <= 0xcf && !is_table) {
            take(&segment, 1); /* the precision */
            image->height = big_endian(&segment, 2);
            image->width = big_endian(&segment, 2);
        }
        has_pixels |= marker == 0xda;
    }
    return has_pixels;
}

static void skip_gif_palette(struct reader *r, uint32_t flags) {
    take(r, flags & 0x80 ? (size_t)6 << (flags & 7) : 0);
}

static bool read_gif(struct reader *r, struct picture *image) {
    bool has_pixels = false;

    take(r, strlen("GIF89a"));
    image->width = little_endian(r, 2);
    image->height = little_endian(r, 2);
    skip_gif_palette(r, little_endian(r, 3) & 0xff);
    for (uint32_t block; (block = byte(r)) != ';';) {
        if (block == ',') {
            take(r, 8); /* its place and size */
            skip_gif_palette(r, byte(r));
            has_pixels = true;
        } else if (block != '!') {
            return false;
        }
        take(r, 1); /* the code size, or the kind of extension */
        while (take(r, byte(r)).len > 0) {
        }
    }
    return has_pixels;
}

static bool read_webp(struct reader *r, struct picture *image) {
    take(r, strlen("RIFF"));
    struct reader body = {take(r, little_endian(r, 4))};
    take(&body, strlen("WEBP"));
    struct span type = take(&body, 4);
    struct reader chunk = {take(&body, little_endian(&body, 4))};

    if (span_is(type, "VP8 ")) {
        take(&chunk, 6); /* the frame's tag and start code */
        image->width = little_endian(&chunk, 2) & 0x3fff;
        image->height = little_endian(&chunk, 2) & 0x3fff;
    } else if (span_is(type, "VP8L") && byte(&chunk) == 0x2f) {
        uint32_t bits = little_endian(&chunk, 4);
        image->width = (bits & 0x3fff) + 1;
        image->height = (bits >> 14 & 0x3fff) + 1;
    } else if (span_is(type, "VP8X") && body.rest.len > 0) {
        take(&chunk, 4); /* flags */
        image->width = little_endian(&chunk, 3) + 1;
        image->height = little_endian(&chunk, 3) + 1;
    }
    return !body.is_short && !chunk.is_short;
}

static const struct format {
    const char *media_type;
    const char *signature, *at_eight;
    bool (*read)(struct reader *r, struct picture *image);
} formats[] = {
    {"image/png", PNG_SIGNATURE, "", read_png},   {"image/jpeg", "\xff\xd8\xff", "", read_jpeg},
    {"image/gif", "GIF87a", "", read_gif},        {"image/gif", "GIF89a", "", read_gif},
    {"image/webp", "RIFF", "WEBPVP8", read_webp},
};

static const struct format *find_format(struct span start) {
    for (const struct format *f = formats; f < formats + COUNT(formats); f++) {
        if (span_starts(start, f->signature) && span_starts(span_after(start, 8), f->at_eight)) {
            return f;
        }
    }
    return NULL;
}

const char *picture_media_type(struct span start) {
    const struct format *format = find_format(start);

    return format ? format->media_type : NULL;
}

int picture_inspect(struct span bytes, struct picture *out, struct err *e) {
    const struct format *format = find_format(bytes);
    struct reader reader = {bytes};

    if (!format) {
        return err_set(e, -EILSEQ, "it is not a PNG, JPEG, GIF or WebP image. Convert it to one");
    }
    if (bytes.len > PICTURE_BYTES_MAX) {
        return err_set(e, -EFBIG,
                       "the image is larger than the %s that model servers take. Scale it down, or "
                       "save it as a JPEG",
                       TEXT_SIZE(PICTURE_BYTES_MAX));
    }
    struct picture image = {format->media_type};
    if (!format->read(&reader, &image) || reader.is_short || !image.width || !image.height) {
        return err_set(e, -EBADMSG, "the image is %s. Save it again",
                       reader.is_short ? "cut short" : "damaged");
    }
    if (MAX(image.width, image.height) > PICTURE_SIDE_MAX) {
        return err_set(e, -EFBIG,
                       "the image is %ux%u, and model servers take at most %d pixels a side. Scale "
                       "it down, or crop it",
                       image.width, image.height, PICTURE_SIDE_MAX);
    }
    *out = image;
    return 0;
}

int picture_add(json_t *images, struct span bytes, struct picture *out, struct err *e) {
    SCOPED(buf) struct buf data = BUF_INIT(2 * PICTURE_BYTES_MAX);
    struct picture image = {0};

    if (picture_inspect(bytes, &image, e) < 0) {
        return e->code;
    }
    base64_add(&data, bytes);
    json_array_append_new(
        images, json_pack("{s:s, s:s}", "media_type", image.media_type, "data", buf_text(&data)));
    if (out) {
        *out = image;
    }
    return 0;
}
