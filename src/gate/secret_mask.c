#include "gate/secret_mask.h"

#define STAR '*'
#define FRAMING_MAX (256 * KIB)

/* Comes before each run of bytes in mask->framing. */
struct framing {
    uint64_t place;
    size_t len;
};

void mask_init(struct mask *mask, const struct matcher *matcher, struct sink out) {
    /* No more is ever held than the matcher's longest text. */
    *mask = (struct mask){
        .matcher = matcher,
        .out = out,
        .held = BUF_INIT(UINT32_MAX),
        .framing = BUF_INIT(FRAMING_MAX),
    };
}

void mask_drop(struct mask *mask) {
    buf_drop(&mask->held);
    buf_drop(&mask->framing);
}

static void pass(struct mask *mask, struct span bytes) {
    sink_write(&mask->out, bytes);
    mask->passed += bytes.len;
}

/* Passes on the first `len` held bytes, with the framing among and just behind them. */
static void release(struct mask *mask, size_t len) {
    struct span bytes = span_head(buf_span(&mask->held), len);
    struct framing next;

    while (mask->framing.len > 0) {
        memcpy(&next, mask->framing.ptr, sizeof next);
        if (next.place - mask->passed > bytes.len) {
            break;
        }
        pass(mask, span_shift(&bytes, next.place - mask->passed));
        sink_write(&mask->out, (struct span){mask->framing.ptr + sizeof next, next.len});
        buf_consume(&mask->framing, sizeof next + next.len);
    }
    pass(mask, bytes);
    buf_consume(&mask->held, len);
}

/* Adds `bytes` to the stream, and passes on all but its last `keep`, if they are still here. */
static void hold_last(struct mask *mask, struct span bytes, size_t keep) {
    size_t surplus = mask->held.len + bytes.len - MIN(keep, mask->held.len + bytes.len);
    size_t from_held = MIN(surplus, mask->held.len);

    release(mask, from_held);
    pass(mask, span_shift(&bytes, surplus - from_held));
    buf_add(&mask->held, bytes);
}

static void star_last(struct mask *mask, size_t len) {
    len = MIN(len, mask->held.len);
    if (len > 0) {
        memset(mask->held.ptr + mask->held.len - len, STAR, len);
    }
}

void mask_write(struct mask *mask, struct span bytes) {
    if (!mask->matcher) {
        sink_write(&mask->out, bytes);
        return;
    }
    while (bytes.len > 0) {
        struct span piece = span_shift(&bytes, matcher_scan(mask->matcher, &mask->match, bytes));
        size_t found = mask->match.found;

        hold_last(mask, piece, MAX(found, mask->match.undecided));

        /* A secret that overlaps itself could otherwise cost its whole length at every byte. */
        bool joins = found >= piece.len && found - piece.len <= mask->starred;
        star_last(mask, joins ? piece.len : found);
        mask->starred = joins ? mask->starred + piece.len : found;

        size_t undecided = mask->match.undecided;
        hold_last(mask, span_of(""), undecided > mask->starred ? undecided : 0);
    }
}

void mask_write_framing(struct mask *mask, struct span bytes) {
    struct framing framing = {mask->passed + mask->held.len, bytes.len};

    if (mask->held.len > 0 && sizeof framing + bytes.len > buf_room(&mask->framing)) {
        /* No room to wait and see, so assume the worst. The rest is masked if it comes. */
        star_last(mask, mask->held.len);
        mask->starred = mask->held.len;
        release(mask, mask->held.len);
    }
    if (mask->held.len == 0) {
        sink_write(&mask->out, bytes);
        return;
    }
    buf_add(&mask->framing, (struct span){(const char *)&framing, sizeof framing});
    buf_add(&mask->framing, bytes);
}

void mask_end(struct mask *mask) {
    release(mask, mask->held.len);
}

static void add_to_buf(void *out, struct span bytes) {
    buf_add(out, bytes);
}

void mask_add(struct buf *out, const struct matcher *matcher, struct span text) {
    SCOPED(mask) struct mask mask = {0};

    mask_init(&mask, matcher, (struct sink){add_to_buf, out});
    mask_write(&mask, text);
    mask_end(&mask);
}
