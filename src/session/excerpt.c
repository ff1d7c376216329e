#include "session/excerpt.h"

#include "base/document.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "session/exposure.h"

#define PATIENCE_MS 3000

/* A stray byte, as from Latin-1, costs one character and not the file. */
static int convert(const char *path, struct span bytes, struct excerpt *out, struct err *e) {
    SCOPED(buf) struct buf repaired = BUF_INIT(bytes.len * strlen(UTF8_REPLACEMENT));
    SCOPED(buf) struct buf text = BUF_INIT(repaired.max);
    struct span unmarked = bytes;

    if (document_encoding(&unmarked) == ENCODING_UTF8 && !memchr(bytes.ptr, '\0', bytes.len)) {
        utf8_repair(&repaired, span_head(bytes, bytes.len - out->is_cut * utf8_unfinished(bytes)));
        bytes = buf_span(&repaired);
    }
    if (document_convert(path, bytes, &text, e) < 0) {
        return e->code;
    }
    buf_add(&out->text, utf8_head(buf_span(&text), out->text.max));
    out->is_cut |= out->text.len < text.len;
    return 0;
}

/* The kernel knows by which way it came, whatever has been swapped since the path was resolved. */
static bool is_at(int fd, const char *path) {
    SCOPED(mem) char *name = xasprintf("/proc/self/fd/%d", fd);
    char actual[PATH_MAX];

    ssize_t len = readlink(name, actual, sizeof actual);
    return len > 0 && span_is((struct span){actual, (size_t)len}, path);
}

int excerpt_from_host(const struct project *project, const char *path, struct excerpt *out,
                      struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(out->text.max);
    SCOPED(mem) char *real = NULL;

    if (exposure_resolve(project, path, &real, e) < 0) {
        return e->code;
    }
    SCOPED(fd) int fd = file_open_regular(AT_FDCWD, real, O_RDONLY, e);
    if (fd < 0) {
        return fd;
    }
    int r = is_at(fd, real) ? fd_read_all(fd, &bytes) : -ESTALE;
    if (r < 0 && r != -EFBIG) {
        return err_set(e, r, "%s: %s", path, strerror(-r));
    }
    out->is_cut = r == -EFBIG;
    return convert(path, buf_span(&bytes), out, e);
}

static int sort_failure(int code, const char *path, const struct cancel *cancel, struct err *e) {
    if (code == CANCEL_EXPIRED && cancel_check(cancel, e) == 0) {
        return err_set(e, -ETIMEDOUT, "%s took over %d s to read", path, PATIENCE_MS / 1000);
    }
    return code == -ENOTDIR ? e->code = -ENOENT : code;
}

static int collect(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct buf *all = context;
    size_t room = buf_room(all);

    (void)is_stderr;
    buf_add(all, span_head(bytes, room));
    return bytes.len > room ? err_set(e, -EFBIG, "enough was read") : 0;
}

int excerpt_from_sandbox(const struct sandbox *sandbox, const char *path,
                         const struct cancel *cancel, struct excerpt *out, struct err *e) {
    SCOPED(buf) struct buf bytes = BUF_INIT(out->text.max);
    struct cancel limited = cancel_within(cancel, PATIENCE_MS);

    int r = sandbox_read(sandbox, path, (struct output){collect, &bytes}, &limited, e);
    if (r < 0 && r != -EFBIG) {
        return sort_failure(r, path, cancel, e);
    }
    out->is_cut = r == -EFBIG;
    return convert(path, buf_span(&bytes), out, e);
}

int excerpt_search(const struct sandbox *sandbox, enum operation operation,
                   struct search_request search, struct entries *out, const struct cancel *cancel,
                   struct err *e) {
    struct cancel limited = cancel_within(cancel, PATIENCE_MS);

    return sort_failure(sandbox_search(sandbox, operation, search, out, &limited, e), search.path,
                        cancel, e);
}
