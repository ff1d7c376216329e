#include "snapshot/merge/patch_binary.h"

#include "base/zlib.h"

#define LINE_BYTES 52

/* A letter for the number of bytes, and then five digits for every four of them. */
static int put_line(const uint8_t *bytes, size_t count, struct patch_sink sink, struct err *e) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    char line[1 + LINE_BYTES / 4 * 5 + 1];
    size_t len = 0;

    line[len++] = digits[9 + count];
    for (size_t at = 0; at < count; at += 4, len += 5) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 4; i++) {
            group = group << 8 | (i < count ? bytes[i] : 0);
        }
        for (size_t i = 5; i-- > 0; group /= 85) {
            line[len + i] = digits[group % 85];
        }
    }
    line[len++] = '\n';
    return sink.write(sink.context, PATCH_BINARY, (struct span){line, len}, e);
}

static int put_deflated(z_stream *stream, struct span content, struct patch_sink sink,
                        struct err *e) {
    uint8_t block[256 * LINE_BYTES];

    for (int status = Z_OK; status == Z_OK;) {
        stream->next_out = block;
        stream->avail_out = sizeof block;
        while (status == Z_OK && stream->avail_out > 0) {
            if (stream->avail_in == 0) {
                struct span piece = span_shift(&content, MIB);
                stream->next_in = (const uint8_t *)piece.ptr;
                stream->avail_in = (unsigned)piece.len;
            }
            status = zlib.deflate(stream, content.len > 0 ? Z_NO_FLUSH : Z_FINISH);
        }
        if (status != Z_OK && status != Z_STREAM_END) {
            return err_set(e, -EIO, "zlib failed with status %d", status);
        }
        size_t len = sizeof block - stream->avail_out;
        for (size_t at = 0; at < len; at += LINE_BYTES) {
            if (put_line(block + at, MIN(LINE_BYTES, len - at), sink, e) < 0) {
                return e->code;
            }
        }
    }
    return sink.write(sink.context, PATCH_BINARY, span_of("\n"), e);
}

int patch_binary_write(struct span content, struct patch_sink sink, struct err *e) {
    z_stream stream = {0};
    char heading[32];

    if (zlib_load(e) < 0) {
        return e->code;
    }
    snprintf(heading, sizeof heading, "literal %zu\n", content.len);
    if (sink.write(sink.context, PATCH_BINARY, span_of(heading), e) < 0) {
        return e->code;
    }
    if (zlib.deflateInit_(&stream, Z_BEST_SPEED, ZLIB_VERSION, (int)sizeof stream) != Z_OK) {
        return err_set(e, -ENOMEM, "zlib failed to start");
    }
    int r = put_deflated(&stream, content, sink, e);
    zlib.deflateEnd(&stream);
    return r;
}
