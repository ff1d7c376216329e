/*
 * Reading a file, or a window of its bytes or lines. Only the window leaves the sandbox.
 */
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "fs/lanes.h"
#include "guest/operations.h"

struct reading {
    struct read_request left; /* its counts fall as the file goes by */
    struct read_reply reply;
    uint64_t beyond; /* bytes read since the window's end */
    bool is_mid_line;
};

/* Moves up to `*count` lines off `bytes`, and subtracts those that ended. */
static struct span shift_lines(struct span *bytes, uint64_t *count) {
    size_t held = *count > 0 ? lanes_count_newlines(*bytes) : 0, len = 0;

    if (held < *count) {
        *count -= held;
        return span_shift(bytes, bytes->len);
    }
    for (; *count > 0; --*count) {
        const char *newline = memchr(bytes->ptr + len, '\n', bytes->len - len);
        len = (size_t)(newline + 1 - bytes->ptr);
    }
    return span_shift(bytes, len);
}

/* What is to be sent of the next bytes of the file, which are not empty. */
static struct span pick(struct reading *r, struct span bytes) {
    struct span wanted = bytes;

    if (r->left.by_lines) {
        r->reply.total_lines += lanes_count_newlines(bytes);
        r->is_mid_line = bytes.ptr[bytes.len - 1] != '\n';
        shift_lines(&bytes, &r->left.skip_lines);
        wanted = shift_lines(&bytes, &r->left.lines);
        r->beyond += bytes.len;
    }
    struct span sent = span_shift(&wanted, MIN(r->left.length, wanted.len));
    r->left.length -= sent.len;
    r->beyond += wanted.len;
    r->reply.is_cut |= wanted.len > 0;
    return sent;
}

static int send_window(struct call *call, int fd, struct reading *r, struct err *e) {
    char chunk[FRAME_BODY_MAX]; /* on the heap, each call would map it and unmap it */
    uint64_t beyond_max = r->left.by_lines ? READ_COUNTED_MAX : 0;

    while (r->beyond <= beyond_max) {
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got <= 0) {
            r->reply.is_counted = r->left.by_lines;
            r->reply.total_lines += r->is_mid_line;
            return got < 0 ? err_sys(e, "%s", r->left.path) : 0;
        }
        if (call_send(call, FRAME_DATA, pick(r, (struct span){chunk, (size_t)got}), e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int serve_read(struct call *call, struct codec *request, struct err *e) {
    struct reading reading = {0};
    const struct read_request *asked = &reading.left;
    struct stat st;

    if (!read_request_code(request, &reading.left)) {
        return malformed_request(e);
    }
    SCOPED(fd) int fd = file_open_regular(AT_FDCWD, asked->path, O_RDONLY, e);
    if (fd < 0) {
        return fd;
    }
    if (fstat(fd, &st) < 0) {
        return err_sys(e, "%s", asked->path);
    }
    /* Some file systems refuse to seek far past the end, and in /proc every size is 0. */
    off_t start =
        (off_t)(st.st_size > 0 ? MIN(asked->offset, (uint64_t)st.st_size) : asked->offset);
    if (start > 0 && lseek(fd, start, SEEK_SET) < 0) {
        return err_sys(e, "%s", asked->path);
    }
    if (send_window(call, fd, &reading, e) < 0) {
        return e->code;
    }
    reading.reply.size = (uint64_t)st.st_size;
    read_reply_code(ENCODE_TO(&call->reply), &reading.reply);
    return 0;
}
