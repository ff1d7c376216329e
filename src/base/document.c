#include "base/document.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/utf8.h"

static uint32_t utf16_unit(const char *bytes, bool big_endian) {
    return (uint32_t)(unsigned char)bytes[!big_endian] << 8 | (unsigned char)bytes[big_endian];
}

static size_t utf16_decode(struct span s, bool big_endian, uint32_t *code_point) {
    if (s.len < 2) {
        return 0;
    }
    uint32_t first = utf16_unit(s.ptr, big_endian);
    if (first < 0xd800 || first > 0xdfff) {
        *code_point = first;
        return 2;
    }
    uint32_t second = s.len < 4 ? 0 : utf16_unit(s.ptr + 2, big_endian);
    if (first > 0xdbff || second < 0xdc00 || second > 0xdfff) {
        return 0;
    }
    *code_point = 0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00);
    return 4;
}

enum encoding document_encoding(struct span *text) {
    if (span_skip(text, "\xfe\xff")) {
        return ENCODING_UTF16_BE;
    }
    if (span_skip(text, "\xff\xfe")) {
        return ENCODING_UTF16_LE;
    }
    span_skip(text, UTF8_BOM);
    return ENCODING_UTF8;
}

size_t document_decode(struct span text, enum encoding encoding, uint32_t *code_point) {
    size_t len = encoding == ENCODING_UTF8
                     ? utf8_decode(text, code_point)
                     : utf16_decode(text, encoding == ENCODING_UTF16_BE, code_point);
    return len > 0 && *code_point != 0 ? len : 0;
}

static int read_bytes(int fd, const char *name, const struct cancel *cancel, struct buf *bytes,
                      struct err *e) {
    ssize_t got;

    do {
        if (cancel_poll(cancel, &(struct pollfd){fd, POLLIN, 0}, 1, CLOCK_NEVER, e) < 0) {
            return e->code;
        }
        got = fd_read(fd, bytes, 64 * KIB);
    } while (got > 0 || got == -EAGAIN);
    if (got == -EFBIG) {
        return err_set(e, -EFBIG, "%s is larger than the limit of %zu MiB", name, bytes->max / MIB);
    }
    return got < 0 ? err_sys(e, "%s", name) : 0;
}

int document_convert(const char *name, struct span bytes, struct buf *out, struct err *e) {
    enum encoding encoding = document_encoding(&bytes);
    for (unsigned line = 1; bytes.len > 0;) {
        uint32_t c = 0;
        if (span_shift(&bytes, document_decode(bytes, encoding, &c)).len == 0) {
            return err_set(e, -EILSEQ, "%s:%u: this is not UTF-8 text; save the file as UTF-8",
                           name, line);
        }
        if (c == '\n') {
            buf_truncate(out, out->len - span_ends(buf_span(out), "\r"));
            line++;
        }
        if (!utf8_encode(out, c)) {
            return err_set(e, -EFBIG, "%s is larger than the limit of %zu MiB", name,
                           out->max / MIB);
        }
    }
    return 0;
}

const char *document_name(const char *path) {
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

bool document_is_descriptor(const char *path) {
    struct span name = span_of(path);

    /* For <(command), bash gives /dev/fd/N and zsh /proc/self/fd/N. */
    if (span_skip(&name, "/dev/fd/") || span_skip(&name, "/proc/self/fd/")) {
        return span_number(name, 10, &(uint64_t){0});
    }
    return span_is(name, "/dev/stdin");
}

bool document_is_stream(const char *path) {
    struct stat st;

    return strcmp(path, "-") == 0 || document_is_descriptor(path) ||
           (stat(path, &st) == 0 && (S_ISFIFO(st.st_mode) || S_ISCHR(st.st_mode)));
}

int document_read_bytes(const char *path, const struct cancel *cancel, struct buf *out,
                        struct err *e) {
    bool is_stdin = strcmp(path, "-") == 0;
    SCOPED(fd) int fd = is_stdin ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    if (!is_stdin && fd < 0) {
        return err_sys(e, "%s", path);
    }
    return read_bytes(is_stdin ? STDIN_FILENO : fd, document_name(path), cancel, out, e);
}

int document_read(const char *path, const struct cancel *cancel, struct buf *out, struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(out->max);

    if (document_read_bytes(path, cancel, &bytes, e) < 0) {
        return e->code;
    }
    return document_convert(document_name(path), buf_span(&bytes), out, e);
}
