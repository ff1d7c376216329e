#include "base/transcode.h"

#include "base/document.h"
#include "core/utf8.h"

#define REPLACEMENT 0xfffdU

/* Returns the length of the first character, or 0 if there is none. */
typedef size_t decoder(struct span s, uint32_t *c);

static size_t utf16_le(struct span s, uint32_t *c) {
    return document_decode(s, ENCODING_UTF16_LE, c);
}

static size_t utf16_be(struct span s, uint32_t *c) {
    return document_decode(s, ENCODING_UTF16_BE, c);
}

static size_t utf32(struct span s, bool big_endian, uint32_t *c) {
    *c = 0;
    for (size_t i = 0; i < 4 && s.len >= 4; i++) {
        *c = *c << 8 | (unsigned char)s.ptr[big_endian ? i : 3 - i];
    }
    return *c == 0 || *c > 0x10ffff || (*c >= 0xd800 && *c <= 0xdfff) ? 0 : 4;
}

static size_t utf32_le(struct span s, uint32_t *c) {
    return utf32(s, false, c);
}

static size_t utf32_be(struct span s, uint32_t *c) {
    return utf32(s, true, c);
}

static size_t damaged_utf8(struct span s, uint32_t *c) {
    size_t len = utf8_decode(s, c);

    *c = len > 0 ? *c : REPLACEMENT;
    return MAX(len, 1);
}

static size_t windows_1252(struct span s, uint32_t *c) {
    static const uint16_t from_0x80[] = {
        0x20ac, 0xfffd, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
        0x2039, 0x0152, 0xfffd, 0x017d, 0xfffd, 0xfffd, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0xfffd, 0x017e, 0x0178};
    unsigned char byte = (unsigned char)*s.ptr;

    *c = byte >= 0x80 && byte < 0xa0 ? from_0x80[byte - 0x80] : byte;
    return 1;
}

/* Text has no NUL, and few control characters but those of layout and colour. */
static bool convert(struct span bytes, decoder *decode, struct buf *out) {
    size_t controls_left = 4 + bytes.len / 100;

    buf_clear(out);
    while (bytes.len > 0) {
        uint32_t c = 0;
        if (span_shift(&bytes, decode(bytes, &c)).len == 0 || c == 0 ||
            (c < ' ' && !strchr("\b\t\n\f\r\033", (int)c) && controls_left-- == 0)) {
            return false;
        }
        if (c == '\n') {
            buf_truncate(out, out->len - span_ends(buf_span(out), "\r"));
        }
        utf8_encode(out, c);
    }
    return true;
}

/* Takes a byte order mark off. Without one, UTF-16 shows by the zero halves of its ASCII. */
static decoder *wide_decoder(struct span *bytes) {
    static const struct {
        struct span mark;
        decoder *decode;
    } marks[] = {{{"\xff\xfe\0\0", 4}, utf32_le},
                 {{"\0\0\xfe\xff", 4}, utf32_be},
                 {{"\xff\xfe", 2}, utf16_le},
                 {{"\xfe\xff", 2}, utf16_be}};
    size_t zeros[2] = {0};

    for (size_t i = 0; i < COUNT(marks); i++) {
        if (span_equal(span_head(*bytes, marks[i].mark.len), marks[i].mark)) {
            span_shift(bytes, marks[i].mark.len);
            return marks[i].decode;
        }
    }
    for (size_t i = 0; i < bytes->len; i++) {
        zeros[i % 2] += bytes->ptr[i] == '\0';
    }
    return MAX(zeros[0], zeros[1]) <= bytes->len / 8 ? NULL
           : zeros[1] > zeros[0]                     ? utf16_le
                                                     : utf16_be;
}

/* Another encoding seldom forms a UTF-8 character by chance. */
static bool is_mostly_utf8(struct span bytes) {
    size_t good = 0, bad = 0;

    while (bytes.len > 0) {
        size_t len = utf8_decode(bytes, &(uint32_t){0});
        good += len > 1;
        bad += len == 0;
        span_shift(&bytes, MAX(len, 1));
    }
    return good >= bad;
}

enum transcoded transcode(struct span bytes, struct buf *out) {
    decoder *wide = wide_decoder(&bytes);

    if (wide) {
        return convert(bytes, wide, out) ? TRANSCODED_UNICODE : TRANSCODED_NOT;
    }
    if (span_skip(&bytes, UTF8_BOM) || is_mostly_utf8(bytes)) {
        return !convert(bytes, damaged_utf8, out) ? TRANSCODED_NOT
               : utf8_valid(bytes)                ? TRANSCODED_UNICODE
                                                  : TRANSCODED_DAMAGED;
    }
    return convert(bytes, windows_1252, out) ? TRANSCODED_WINDOWS_1252 : TRANSCODED_NOT;
}
