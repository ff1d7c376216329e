#include "agent/gauge.h"

#include "base/base64.h"
#include "base/picture.h"
#include "core/utf8.h"

/* Bytes are weighed in twelfths of a token. */
#define PARTS 12

/* Anthropic's rate, and the size that it scales larger images down to. */
#define PIXELS_PER_TOKEN 750
#define IMAGE_WEIGHT_MIN 100
#define IMAGE_WEIGHT_MAX 1600

/* Longer than most keys. */
#define WORD_BYTES_MAX 200

enum kind {
    KIND_SMALL,
    KIND_CAPITAL,
    KIND_DIGIT,
    KIND_SPACE,
    KIND_SIGN,
    KIND_WIDE
};

static enum kind kind_of(char byte) {
    unsigned char c = (unsigned char)byte;

    return c >= 'a' && c <= 'z'   ? KIND_SMALL
           : c == ' '             ? KIND_SPACE
           : c >= 'A' && c <= 'Z' ? KIND_CAPITAL
           : c >= '0' && c <= '9' ? KIND_DIGIT
           : c >= 0x80            ? KIND_WIDE
                                  : KIND_SIGN;
}

/* Tokens mostly begin where the kind changes, and many tokenizers take digits one at a time. */
static unsigned parts_of(struct span text, size_t at) {
    static const unsigned char parts[][KIND_WIDE + 1] = {
        /* after: small, capital, digit, space, sign, wide */
        [KIND_SMALL] = {2, 2, 12, 6, 9, 12},     [KIND_CAPITAL] = {12, 4, 12, 12, 12, 12},
        [KIND_DIGIT] = {13, 13, 13, 13, 13, 13}, [KIND_SPACE] = {2, 2, 2, 2, 2, 2},
        [KIND_SIGN] = {12, 12, 12, 12, 4, 12},   [KIND_WIDE] = {6, 6, 6, 6, 6, 6}};

    return parts[kind_of(text.ptr[at])][at > 0 ? kind_of(text.ptr[at - 1]) : KIND_SPACE];
}

uint64_t gauge_weigh_text(struct span text) {
    uint64_t parts = PARTS - 1;

    for (size_t i = 0; i < text.len; i++) {
        parts += parts_of(text, i);
    }
    return parts / PARTS;
}

uint64_t gauge_weigh_json(const json_t *value) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX / 2); /* it is in memory already */

    json_write(&text, value);
    return gauge_weigh_text(buf_span(&text));
}

static uint64_t weigh_image(const json_t *stored) {
    SCOPED(buf) struct buf bytes = BUF_INIT(PICTURE_BYTES_MAX);
    struct picture image;

    if (!base64_decode(&bytes, json_get_span(stored, "data")) ||
        picture_inspect(buf_span(&bytes), &image, &(struct err){0}) < 0) {
        return IMAGE_WEIGHT_MAX;
    }
    uint64_t weight = (uint64_t)image.width * image.height / PIXELS_PER_TOKEN;
    return MAX(IMAGE_WEIGHT_MIN, MIN(weight, IMAGE_WEIGHT_MAX));
}

uint64_t gauge_weigh_tools(const json_t *described) {
    return gauge_weigh_json(described) + json_array_size(described) * GAUGE_FRAME_WEIGHT;
}

uint64_t gauge_weigh_images(const json_t *images) {
    uint64_t weight = 0;

    for (size_t i = 0; i < json_array_size(images); i++) {
        weight += weigh_image(json_array_get(images, i));
    }
    return weight;
}

uint64_t gauge_weigh(const struct message *message) {
    uint64_t weight = GAUGE_FRAME_WEIGHT + gauge_weigh_text(span_of(message->text)) +
                      gauge_weigh_images(message->images);

    for (size_t i = 0; i < message->call_count; i++) {
        weight += 3 * GAUGE_FRAME_WEIGHT + gauge_weigh_text(span_of(message->calls[i].name)) +
                  gauge_weigh_json(message->calls[i].arguments);
    }
    /* Thinking goes back to the server only as part of an echo. */
    return weight + (message->echo && message->reasoning
                         ? gauge_weigh_text(span_of(message->reasoning))
                         : 0);
}

/* How many bytes from the front or the back of `text` make up `weight`. */
static size_t reach(struct span text, uint64_t weight, bool from_back) {
    size_t len = 0;

    for (uint64_t parts = 0; len < text.len; len++) {
        parts += parts_of(text, from_back ? text.len - 1 - len : len);
        if (parts > weight * PARTS) {
            break;
        }
    }
    return len;
}

static bool is_in_word(struct span text, size_t at) {
    return at < text.len && text.ptr[at] > ' ' && text.ptr[at] <= '~';
}

/* Gives up a word that the cut would split. Half a name misleads, and half a secret is not masked.
 */
static size_t reach_whole(struct span text, uint64_t weight, bool from_back) {
    size_t len = reach(text, weight, from_back), whole = len;

    while (is_in_word(text, from_back ? text.len - 1 - whole : whole)) {
        if (len - whole == WORD_BYTES_MAX) {
            return len;
        }
        if (whole == 0) {
            return 0;
        }
        whole--;
    }
    return MIN(whole + 1, len);
}

void gauge_cut(struct buf *out, struct span text, uint64_t weight) {
    if (gauge_weigh_text(text) <= MAX(weight, GAUGE_NOTE_WEIGHT)) {
        buf_add(out, text);
        return;
    }
    uint64_t half = (weight - MIN(weight, GAUGE_NOTE_WEIGHT)) / 2;
    struct span head = utf8_head(text, reach_whole(text, half, false));
    struct span tail = utf8_tail(text, reach_whole(text, half, true));

    buf_add(out, head);
    buf_printf(out, "\n[%zu bytes cut to fit the context]\n", text.len - head.len - tail.len);
    buf_add(out, tail);
}

uint64_t gauge_share(const uint64_t *weights, size_t count, uint64_t total) {
    uint64_t low = 0, high = total;

    while (low < high) {
        uint64_t cap = high - (high - low) / 2, sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += MIN(weights[i], cap);
        }
        if (sum <= total) {
            low = cap;
        } else {
            high = cap - 1;
        }
    }
    return low;
}

/* A count far below the weight is not of the whole prompt: the server has trimmed that, or has left
 * out what it had cached. */
void gauge_note_count(struct gauge *gauge, uint64_t weight, uint64_t tokens) {
    if (tokens >= weight / 4 && tokens > 0) {
        gauge->weight = MAX(weight, 1);
        gauge->tokens = tokens;
    }
}

void gauge_note_compaction(struct gauge *gauge, uint64_t weight) {
    if (weight < gauge->weight) {
        gauge->tokens = MAX(gauge_tokens(gauge, weight), 1);
        gauge->weight = weight;
    }
}

void gauge_note_overflow(struct gauge *gauge, uint64_t weight, uint64_t window_tokens) {
    uint64_t tokens = gauge_tokens(gauge, weight);

    if (window_tokens == 0) {
        gauge->refused_tokens = MIN(tokens, gauge->refused_tokens ? gauge->refused_tokens : tokens);
    } else if (tokens < window_tokens) {
        gauge->weight = MAX(weight, 1);
        gauge->tokens = MIN(window_tokens, 2 * tokens); /* size may not be all that was wrong */
    }
}

/* Tokens per weight: within the prompt that was counted, or beyond it, where a rate below 1 would
 * rest on text that the server has not seen. */
static double rate(const struct gauge *gauge, bool is_beyond) {
    double seen = gauge->weight > 0 ? (double)gauge->tokens / (double)gauge->weight : 1;

    return is_beyond ? MAX(seen, 1) : seen;
}

uint64_t gauge_tokens(const struct gauge *gauge, uint64_t weight) {
    bool is_beyond = weight >= gauge->weight;

    return is_beyond
               ? gauge->tokens + (uint64_t)((double)(weight - gauge->weight) * rate(gauge, true))
               : (uint64_t)((double)weight * rate(gauge, false));
}

uint64_t gauge_capacity(const struct gauge *gauge, uint64_t tokens) {
    bool is_beyond = tokens >= gauge->tokens;

    return is_beyond
               ? gauge->weight + (uint64_t)((double)(tokens - gauge->tokens) / rate(gauge, true))
               : (uint64_t)((double)tokens / rate(gauge, false));
}
