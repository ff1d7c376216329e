#include "front/tui/inked.h"

#include "front/tui/linebreak.h"
#include "front/tui/width.h"

void inked_drop(struct inked *inked) {
    buf_drop(&inked->text);
    buf_drop(&inked->inks);
}

void inked_add(struct inked *inked, unsigned ink, struct span text) {
    uint16_t stored = (uint16_t)ink;

    while (text.len > 0) {
        const char *tab = memchr(text.ptr, '\t', text.len);
        rows_spell(&inked->text, span_shift(&text, tab ? (size_t)(tab - text.ptr) : text.len), 0);
        if (span_skip(&text, "\t")) {
            buf_add_char(&inked->text, ' ');
        }
    }
    while (inked->inks.len < inked->text.len * sizeof stored) {
        buf_add(&inked->inks, (struct span){(const char *)&stored, sizeof stored});
    }
}

static unsigned ink_at(const struct inked *inked, size_t offset) {
    uint16_t stored;

    memcpy(&stored, inked->inks.ptr + offset * sizeof stored, sizeof stored);
    return stored;
}

static void consume(struct inked *inked, size_t len) {
    buf_consume(&inked->text, len);
    buf_consume(&inked->inks, len * sizeof(uint16_t));
}

struct span inked_peek(const struct inked *inked, size_t columns) {
    struct span text = buf_span(&inked->text);

    return linebreak_next(&text, columns);
}

void inked_move(struct inked *inked, size_t columns, struct rows *rows) {
    struct span rest = inked_peek(inked, columns), cluster;

    /* A cluster takes the ink of its start: in two pieces it would have another width. */
    while (rest.len > 0) {
        struct span run = span_head(rest, 0);
        while (rest.len > 0 && ink_at(inked, run.len) == ink_at(inked, 0)) {
            width_next(&rest, &cluster);
            run.len += cluster.len;
        }
        rows_add(rows, ink_at(inked, 0), run);
        consume(inked, run.len);
    }
    inked_skip_spaces(inked);
}

void inked_skip_spaces(struct inked *inked) {
    while (span_starts(buf_span(&inked->text), " ")) {
        consume(inked, 1);
    }
}
