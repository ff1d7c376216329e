#include "front/diff.h"

#include <unistd.h>

#include "base/paths.h"
#include "base/text.h"
#include "core/mem.h"
#include "snapshot/merge/patch.h"
#include "snapshot/tally.h"

#define LINE_BYTES_MAX (SIZE_MAX / 16) /* it is made of what is in memory already */

static int put(struct span bytes, struct err *e) {
    return fwrite(bytes.ptr, 1, bytes.len, stdout) == bytes.len ? 0 : err_sys(e, "write to stdout");
}

static int flush(struct err *e) {
    return fflush(stdout) == 0 ? 0 : err_sys(e, "write to stdout");
}

static int write_exact(void *context, enum patch_part part, struct span line, struct err *e) {
    (void)context;
    (void)part;
    return put(line, e);
}

/* The newline is kept apart, so that a carriage return before it shows. */
static int write_readable(void *has_colours, enum patch_part part, struct span line,
                          struct err *e) {
    static const char *const codes[PATCH_BINARY + 1] = {[PATCH_HEADER] = "\033[1m",
                                                        [PATCH_HUNK] = "\033[36m",
                                                        [PATCH_ADDED] = "\033[32m",
                                                        [PATCH_REMOVED] = "\033[31m"};
    SCOPED(buf) struct buf out = BUF_INIT(LINE_BYTES_MAX);
    const char *code = *(const bool *)has_colours ? codes[part] : NULL;

    buf_add_text(&out, code ? code : "");
    text_add_printable(&out, span_head(line, line.len - span_ends(line, "\n")));
    buf_add_text(&out, code ? "\033[m\n" : "\n");
    return put(buf_span(&out), e);
}

int diff_print(const struct changes_view *view, bool colours, struct err *e) {
    const char *kind = paths_getenv("TERM");
    bool is_for_reading = colours || isatty(STDOUT_FILENO);
    struct patch_sink sink = {is_for_reading ? write_readable : write_exact, &colours};

    colours |= kind && strcmp(kind, "dumb") != 0 && !paths_getenv("NO_COLOR");
    if (view->changes.count > 0 &&
        patch_write(view->vault, &view->changes, is_for_reading ? PATCH_NAME_BINARIES : 0, sink,
                    e) < 0) {
        return e->code;
    }
    return flush(e);
}

static int collect(void *out, enum patch_part part, struct span line, struct err *e) {
    (void)part;
    return buf_add(out, line) ? 0 : err_set(e, -EFBIG, "the diff is too large to show");
}

int diff_add_patch(const struct changes_view *view, struct buf *out, struct err *e) {
    return view->changes.count == 0 ? 0
                                    : patch_write(view->vault, &view->changes, PATCH_NAME_BINARIES,
                                                  (struct patch_sink){collect, out}, e);
}

char *diff_show_path(const char *path) {
    struct buf out = BUF_INIT(LINE_BYTES_MAX);
    struct span rest = span_of(path), part;

    while (span_split(&rest, '\n', &part)) {
        text_add_printable(&out, part);
        buf_add_text(&out, part.ptr[part.len] ? "^J" : "");
    }
    return buf_take(&out);
}

static int count_line(void *counts, enum patch_part part, struct span line, struct err *e) {
    bool names_binary = part == PATCH_HEADER && span_starts(line, "Binary files ");

    (void)e;
    ((size_t *)counts)[names_binary ? PATCH_BINARY : part]++;
    return 0;
}

static int add_row(struct vault *vault, struct change *change, struct buf *out, struct err *e) {
    size_t counts[PATCH_BINARY + 1] = {0};

    if (patch_write(vault, &(struct changes){change, 1}, PATCH_NAME_BINARIES,
                    (struct patch_sink){count_line, counts}, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *path = diff_show_path(change->path);
    SCOPED(mem)
    char *size = counts[PATCH_BINARY] > 0 ? xstrdup("binary")
                 : change->before.kind == NODE_OMITTED || change->after.kind == NODE_OMITTED
                     ? xstrdup("not stored")
                     : xasprintf("+%zu -%zu", counts[PATCH_ADDED], counts[PATCH_REMOVED]);
    buf_printf(out, "%-8s  %-11s  %s\n", tally_kind(change), size, path);
    return 0;
}

int diff_add_summary(const struct changes_view *view, struct buf *out, struct err *e) {
    for (size_t i = 0; i < view->changes.count; i++) {
        struct change *change = &view->changes.items[i];
        if (tally_kind(change) && add_row(view->vault, change, out, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

int diff_print_summary(const struct changes_view *view, struct err *e) {
    SCOPED(buf) struct buf rows = BUF_INIT(LINE_BYTES_MAX);

    return diff_add_summary(view, &rows, e) < 0 || put(buf_span(&rows), e) < 0 ? e->code : flush(e);
}
