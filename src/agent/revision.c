#include "agent/revision.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "sandbox/files.h"

#define PATIENCE_MS 5000

void revision_drop(struct revision *revision) {
    free(revision->path);
    buf_drop(&revision->before);
    buf_drop(&revision->after);
}

static int read_text(const struct shell *shell, const char *path, const struct cancel *cancel,
                     struct buf *out) {
    SCOPED(buf) struct buf bytes = BUF_INIT(REVISION_BYTES_MAX);
    struct cancel brief = cancel_within(cancel, PATIENCE_MS);
    struct err e;

    *out = BUF_INIT(3 * REVISION_BYTES_MAX);
    if (sandbox_read_all(shell->sandbox, path, &bytes, &brief, &e) < 0) {
        return e.code;
    }
    if (memchr(buf_text(&bytes), '\0', bytes.len)) {
        return -EILSEQ;
    }
    utf8_repair(out, buf_span(&bytes));
    return 0;
}

void revision_begin(struct revision *revision, const struct shell *shell, const char *path,
                    const struct cancel *cancel) {
    SCOPED(mem) char *resolved = shell_resolve(shell, path);

    int r = read_text(shell, resolved, cancel, &revision->before);
    revision->edit.is_new = r == -ENOENT;
    revision->path = r == 0 || r == -ENOENT ? mem_take(&resolved) : NULL;
}

static uint64_t first_changed_line(struct span before, struct span after) {
    uint64_t line = 1;

    for (size_t i = 0; i < MIN(before.len, after.len) && before.ptr[i] == after.ptr[i]; i++) {
        line += before.ptr[i] == '\n';
    }
    return line;
}

const struct event_edit *revision_end(struct revision *revision, const struct shell *shell,
                                      const struct cancel *cancel) {
    struct event_edit *edit = &revision->edit;

    if (!revision->path || read_text(shell, revision->path, cancel, &revision->after) < 0) {
        return NULL;
    }
    edit->path = revision->path;
    edit->before = buf_span(&revision->before);
    edit->after = buf_span(&revision->after);
    edit->line = first_changed_line(edit->before, edit->after);
    return edit;
}
