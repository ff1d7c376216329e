#include "base/base64.h"

#define COMMON_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static void encode(struct buf *out, struct span bytes, const char *digits) {
    while (bytes.len > 0) {
        struct span group = span_shift(&bytes, 3);
        char text[] = "====";
        uint32_t bits = 0;

        for (size_t i = 0; i < group.len; i++) {
            bits |= (uint32_t)(unsigned char)group.ptr[i] << (16 - 8 * i);
        }
        for (size_t i = 0; i <= group.len; i++) {
            text[i] = digits[bits >> (18 - 6 * i) & 63];
        }
        buf_add_text(out, text);
    }
}

void base64_add(struct buf *out, struct span bytes) {
    encode(out, bytes, COMMON_DIGITS "+/");
}

void base64_add_url_safe(struct buf *out, struct span bytes) {
    encode(out, bytes, COMMON_DIGITS "-_");
}

bool base64_decode(struct buf *out, struct span text) {
    static const char digits[] = COMMON_DIGITS "+/";
    unsigned bits = 0, count = 0;

    while (span_ends(text, "=")) {
        text.len--;
    }
    for (size_t i = 0; i < text.len; i++) {
        const char *digit = memchr(digits, text.ptr[i], sizeof digits - 1);
        if (!digit) {
            return false;
        }
        bits = bits << 6 | (unsigned)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            buf_add_char(out, (char)(bits >> count));
        }
    }
    return count < 6 && !out->overflowed;
}
