#include "parcel/parcel.h"

#include <endian.h>
#include <limits.h>

#include "wire/codec.h"

#define ITEM_MAX (PARCEL_PIECE_MAX + PARCEL_PATH_MAX + 64)
#define BATCH_BYTES (64 * KIB)

static bool item_code(struct codec *c, struct parcel_item *m) {
    codec_u32(c, &m->kind);
    codec_text(c, &m->path);
    codec_u32(c, &m->mode);
    codec_u64(c, (uint64_t *)&m->modified_ns);
    codec_span(c, &m->bytes);
    codec_bool(c, &m->goes_on);
    return codec_u32(c, &m->why);
}

int parcel_give(struct parcel_sink sink, struct parcel_item item, struct err *e) {
    struct span rest = item.bytes;

    do {
        item.bytes = span_shift(&rest, PARCEL_PIECE_MAX);
        item.goes_on = rest.len > 0;
        if (sink.take(sink.context, &item, e) < 0) {
            return e->code;
        }
        item = (struct parcel_item){PARCEL_PIECE, ""};
    } while (rest.len > 0);
    return 0;
}

static int rank(char c) {
    return c == '\0' ? 0 : c == '/' ? 1 : 1 + (unsigned char)c;
}

int parcel_compare_paths(const char *a, const char *b) {
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return rank(*a) - rank(*b);
}

void parcel_encoder_drop(struct parcel_encoder *encoder) {
    buf_drop(&encoder->pending);
}

int parcel_encoder_flush(struct parcel_encoder *encoder, struct err *e) {
    int r = encoder->write(encoder->context, buf_span(&encoder->pending), e);

    buf_clear(&encoder->pending);
    return r;
}

static int encode(void *context, const struct parcel_item *item, struct err *e) {
    struct parcel_encoder *encoder = context;
    struct buf *pending = &encoder->pending;
    struct parcel_item fields = *item;
    size_t start = pending->len;
    uint32_t len = 0;

    codec_u32(ENCODE_TO(pending), &len);
    if (!item_code(ENCODE_TO(pending), &fields)) {
        return err_set(e, -ENAMETOOLONG, "%.200s: %s", item->path, strerror(ENAMETOOLONG));
    }
    len = htobe32((uint32_t)(pending->len - start - sizeof len));
    memcpy(pending->ptr + start, &len, sizeof len);
    return pending->len < BATCH_BYTES ? 0 : parcel_encoder_flush(encoder, e);
}

struct parcel_sink parcel_encoder_sink(struct parcel_encoder *encoder) {
    return (struct parcel_sink){encode, encoder};
}

void parcel_decoder_drop(struct parcel_decoder *decoder) {
    buf_drop(&decoder->pending);
}

static int malformed(struct err *e) {
    return err_set(e, -EPROTO, "the stream of files is malformed");
}

static bool is_plain(struct span path) {
    if (path.len > PARCEL_PATH_MAX || span_ends(path, "/")) {
        return false;
    }
    for (struct span name; span_split(&path, '/', &name);) {
        if (name.len == 0 || name.len > NAME_MAX || span_is(name, ".") || span_is(name, "..")) {
            return false;
        }
    }
    return true;
}

static bool is_sound(const struct parcel_item *item) {
    struct span bytes = item->bytes;

    if (item->kind == 0 || item->kind >= PARCEL_KIND_LIMIT || item->mode > 0777 ||
        !is_plain(span_of(item->path))) {
        return false;
    }
    if (item->kind == PARCEL_FILE || item->kind == PARCEL_PIECE) {
        return bytes.len > 0 || !item->goes_on; /* or a stream could go on without counting */
    }
    return !item->goes_on && (item->kind != PARCEL_LINK || (bytes.len > 0 && bytes.len < PATH_MAX &&
                                                            !memchr(bytes.ptr, '\0', bytes.len)));
}

static int decode_pending(struct parcel_decoder *decoder, struct err *e) {
    for (;;) {
        struct codec *c = DECODE_FROM(buf_span(&decoder->pending));
        struct parcel_item item = {0};
        uint32_t len = 0;

        if (!codec_u32(c, &len) || len > MIN(c->in.len, ITEM_MAX)) {
            return len > ITEM_MAX ? malformed(e) : 0;
        }
        if (!item_code(DECODE_FROM(span_head(c->in, len)), &item) || !is_sound(&item) ||
            (item.kind == PARCEL_PIECE) != decoder->is_in_file) {
            return malformed(e);
        }
        decoder->is_in_file = item.goes_on;
        if (decoder->sink.take(decoder->sink.context, &item, e) < 0) {
            return e->code;
        }
        buf_consume(&decoder->pending, sizeof len + len);
    }
}

int parcel_decoder_feed(struct parcel_decoder *decoder, struct span bytes, struct err *e) {
    while (bytes.len > 0) {
        buf_add(&decoder->pending, span_shift(&bytes, buf_room(&decoder->pending)));
        if (decode_pending(decoder, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int parcel_decoder_finish(const struct parcel_decoder *decoder, struct err *e) {
    return decoder->pending.len > 0 || decoder->is_in_file ? malformed(e) : 0;
}
