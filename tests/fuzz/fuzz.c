#include "fuzz.h"

#include "core/mem.h"
#include "core/utf8.h"

#define STRETCHED_MAX (160 * KIB)
#define STRETCH_MARK "@@"
#define SHOWN_MAX 300

/* Some parsers start afresh with each piece, so a long input gets longer ones. */
#define PIECES_ENOUGH 128

#define ROW(name) {#name, fuzz_##name},
const struct fuzz_target fuzz_targets[] = {FUZZ_TARGETS(ROW){0}};

static bool take_until_mark(struct span *text, struct span *before) {
    const char *mark = memmem(text->ptr, text->len, STRETCH_MARK, strlen(STRETCH_MARK));

    *before = span_shift(text, mark ? (size_t)(mark - text->ptr) : text->len);
    return span_skip(text, STRETCH_MARK);
}

static void stretch(struct span input, struct buf *out) {
    for (struct span plain, repeated, digits; input.len > 0;) {
        uint64_t count = 0;

        take_until_mark(&input, &plain);
        buf_add(out, plain);
        take_until_mark(&input, &repeated);
        if (span_split(&repeated, ':', &digits) && span_number(digits, 10, &count)) {
            while (count-- > 0 && repeated.len > 0 && buf_add(out, repeated)) {
            }
        }
    }
}

/* With no NUL behind it to hide a read past the end. */
static char *exact_copy(struct span bytes) {
    return memcpy(xcalloc(MAX(bytes.len, 1), 1), bytes.ptr, bytes.len);
}

void fuzz_run(const struct fuzz_target *target, struct span input) {
    SCOPED(buf) struct buf stretched = BUF_INIT(STRETCHED_MAX);

    stretch(input, &stretched);
    SCOPED(mem) char *copy = exact_copy(buf_span(&stretched));
    target->run((struct span){copy, stretched.len});
}

void fuzz_fail(const char *file, int line, const char *promise) {
    fprintf(stderr, "%s:%d: broken: %s\n", file, line, promise);
    abort();
}

void fuzz_spell(FILE *out, struct span bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        unsigned char c = (unsigned char)bytes.ptr[i];
        if (c == '\n' || c == '\r' || c == '\\') {
            fprintf(out, "\\%c", c == '\n' ? 'n' : c == '\r' ? 'r' : '\\');
        } else if (c < ' ' || c > '~' || (i == 0 && c == '#') || (i + 1 == bytes.len && c == ' ')) {
            fprintf(out, "\\x%02x", c);
        } else {
            fputc(c, out);
        }
    }
    fputc('\n', out);
}

void fuzz_compare(const char *file, int line, struct span a, struct span b) {
    size_t same = 0;

    if (span_equal(a, b)) {
        return;
    }
    while (same < MIN(a.len, b.len) && a.ptr[same] == b.ptr[same]) {
        same++;
    }
    same -= MIN(same, SHOWN_MAX / 2);
    fuzz_spell(stderr, span_head(span_after(a, same), SHOWN_MAX));
    fuzz_spell(stderr, span_head(span_after(b, same), SHOWN_MAX));
    fuzz_fail(file, line, "these two must be the same");
}

uint32_t take_number(struct span *input, size_t size) {
    uint32_t number = 0;

    while (size-- > 0) {
        number = number << 8 | (input->len > 0 ? (uint8_t)*span_shift(input, 1).ptr : 0U);
    }
    return number;
}

char *take_line(struct span *input) {
    struct span line = span_of("");

    span_split(input, '\n', &line);
    return xmemdup(line.ptr, line.len);
}

bool pieces_next(struct pieces *pieces, struct span *out) {
    pieces->state = pieces->state * 6364136223846793005U + 1442695040888963407U;
    size_t len =
        pieces->len_max == SIZE_MAX ? SIZE_MAX : 1 + (pieces->state >> 33) % pieces->len_max;

    *out = span_shift(&pieces->rest, len);
    free(pieces->piece);
    out->ptr = pieces->piece = exact_copy(*out);
    return out->len > 0;
}

void play_whole(struct span input, player *play, struct buf *story) {
    struct pieces whole = {input, SIZE_MAX};

    play(&whole, story);
    free(whole.piece);
}

void check_any_split(struct span input, player *play) {
    static const size_t lens[] = {1, 3, 17, 100};
    uint64_t hash = span_fnv1a(input);
    size_t len_max = MAX(lens[(hash >> 32) % COUNT(lens)], 2 * input.len / PIECES_ENOUGH);
    struct pieces split = {input, len_max, hash};
    SCOPED(buf) struct buf of_whole = ROOMY_BUF;
    SCOPED(buf) struct buf of_split = ROOMY_BUF;

    play_whole(input, play, &of_whole);
    play(&split, &of_split);
    CHECK_SAME(buf_span(&of_whole), buf_span(&of_split));
    free(split.piece);
}

void add_with_crlf(struct buf *out, struct span text) {
    for (const char *c = text.ptr; c < text.ptr + text.len; c++) {
        buf_add(out, *c == '\n' ? span_of("\r\n") : (struct span){c, 1});
    }
}

bool is_harmless(struct span text) {
    for (uint32_t c = 0; text.len > 0;) {
        size_t len = utf8_decode(text, &c);
        if (len == 0 || (c < ' ' && c != '\t' && c != '\n') || (c >= 0x7f && c <= 0x9f)) {
            return false;
        }
        span_shift(&text, len);
    }
    return true;
}
