#include "snapshot/merge/lines.h"

#include "snapshot/libgit2.h"

#define CONTEXT_LINES 3
#define BINARY_SNIFF_SIZE 8000

static int library_failed(struct err *e) {
    const git_error *error = libgit2.git_error_last();
    return err_set(e, -EIO, "libgit2: %s", error ? error->message : "unknown failure");
}

/* With its newline, if it has one. */
static struct span first_line(struct span text) {
    const char *end = text.len > 0 ? memchr(text.ptr, '\n', text.len) : NULL;
    return end ? span_head(text, (size_t)(end - text.ptr) + 1) : text;
}

static struct span last_line(struct span text) {
    const char *end = text.len > 1 ? memrchr(text.ptr, '\n', text.len - 1) : NULL;
    return end ? span_after(text, (size_t)(end - text.ptr) + 1) : text;
}

static size_t count_lines(struct span text) {
    size_t count = 0;
    for (; text.len > 0; count++) {
        span_shift(&text, first_line(text).len);
    }
    return count;
}

bool lines_are_binary(struct span content) {
    return content.len > 0 && memchr(content.ptr, '\0', MIN(content.len, BINARY_SNIFF_SIZE));
}

bool lines_can_merge(struct span text) {
    return !lines_are_binary(text) && count_lines(text) <= LINES_MAX;
}

static git_merge_file_input input_of(struct span text) {
    return (git_merge_file_input){
        .version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = text.ptr, .size = text.len};
}

int lines_merge(struct span base, struct span one, struct span other, struct buf *out,
                struct err *e) {
    git_merge_file_input inputs[] = {input_of(base), input_of(one), input_of(other)};
    git_merge_file_result result;

    if (libgit2_load(e) < 0) {
        return e->code;
    }
    if (libgit2.git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], NULL) < 0) {
        return library_failed(e);
    }
    bool merged = result.automergeable && buf_add(out, (struct span){result.ptr, result.len});
    libgit2.git_merge_file_result_free(&result);
    return merged;
}

struct writer {
    struct patch_sink sink;
    struct buf line;
    bool stopped; /* by the sink */
    struct err *e;
};

static void writer_drop(struct writer *w) {
    buf_drop(&w->line);
}

static int put(struct writer *w, enum patch_part part, struct span line) {
    int r = w->sink.write(w->sink.context, part, line, w->e);
    w->stopped = r < 0;
    return MIN(r, 0);
}

static int put_lines(struct writer *w, enum patch_part part, struct span text) {
    const char *sign = part == PATCH_ADDED ? "+" : part == PATCH_REMOVED ? "-" : " ";
    int r = 0;

    while (r == 0 && text.len > 0) {
        struct span line = span_shift(&text, first_line(text).len);
        bool ended = span_ends(line, "\n");
        buf_clear(&w->line);
        buf_add_text(&w->line, sign);
        buf_add(&w->line, line);
        buf_add_text(&w->line, ended ? "" : "\n");
        r = put(w, part, buf_span(&w->line));
        if (r == 0 && !ended) {
            r = put(w, PATCH_CONTEXT, span_of("\\ No newline at end of file\n"));
        }
    }
    return r;
}

static int on_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *writer) {
    (void)delta;
    return put(writer, PATCH_HUNK, (struct span){hunk->header, hunk->header_len});
}

static int on_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                   const git_diff_line *line, void *writer) {
    struct span text = {line->content, line->content_len};

    (void)delta;
    (void)hunk;
    switch (line->origin) {
    case GIT_DIFF_LINE_CONTEXT:
        return put_lines(writer, PATCH_CONTEXT, text);
    case GIT_DIFF_LINE_ADDITION:
        return put_lines(writer, PATCH_ADDED, text);
    case GIT_DIFF_LINE_DELETION:
        return put_lines(writer, PATCH_REMOVED, text);
    default:
        return 0; /* a remark on the last newline, which put_lines() has made */
    }
}

static void add_range(struct buf *out, size_t skipped, size_t count) {
    buf_printf(out, "%zu", count > 0 ? skipped + 1 : skipped);
    if (count != 1) {
        buf_printf(out, ",%zu", count);
    }
}

/* One hunk from the first line that differs to the last. It needs no memory for each line. */
static int put_one_hunk(struct writer *w, struct span before, struct span after) {
    struct span head = {before.ptr, 0}, tail = span_after(before, before.len), line;
    size_t skipped = 0, context = 0;

    while ((line = first_line(before)).len > 0 && span_equal(line, first_line(after))) {
        head.len += span_shift(&before, line.len).len;
        span_shift(&after, line.len);
        if (context < CONTEXT_LINES) {
            context++;
        } else {
            span_shift(&head, first_line(head).len);
            skipped++;
        }
    }
    while ((line = last_line(before)).len > 0 && span_equal(line, last_line(after))) {
        tail = (struct span){line.ptr, tail.len + line.len};
        before.len -= line.len;
        after.len -= line.len;
    }
    struct span beyond = tail;
    for (int i = 0; i < CONTEXT_LINES && beyond.len > 0; i++, context++) {
        span_shift(&beyond, first_line(beyond).len);
    }
    buf_add_text(&w->line, "@@ -");
    add_range(&w->line, skipped, context + count_lines(before));
    buf_add_text(&w->line, " +");
    add_range(&w->line, skipped, context + count_lines(after));
    buf_add_text(&w->line, " @@\n");
    bool failed = put(w, PATCH_HUNK, buf_span(&w->line)) < 0 ||
                  put_lines(w, PATCH_CONTEXT, head) < 0 ||
                  put_lines(w, PATCH_REMOVED, before) < 0 || put_lines(w, PATCH_ADDED, after) < 0 ||
                  put_lines(w, PATCH_CONTEXT, span_head(tail, tail.len - beyond.len)) < 0;
    return failed ? w->e->code : 0;
}

static bool is_worth_comparing(struct span text) {
    return text.len > 0 && count_lines(text) <= LINES_MAX;
}

int lines_diff(struct span before, struct span after, struct patch_sink sink, struct err *e) {
    SCOPED(writer) struct writer w = {.sink = sink, .line = BUF_INIT(SIZE_MAX), .e = e};
    const git_diff_options options = {
        .version = GIT_DIFF_OPTIONS_VERSION,
        .flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC,
        .context_lines = CONTEXT_LINES,
    };

    if (!is_worth_comparing(before) || !is_worth_comparing(after)) {
        return put_one_hunk(&w, before, after);
    }
    if (libgit2_load(e) < 0) {
        return e->code;
    }
    int r = libgit2.git_diff_buffers(before.ptr, before.len, NULL, after.ptr, after.len, NULL,
                                     &options, NULL, NULL, on_hunk, on_line, &w);
    return w.stopped ? e->code : r < 0 ? library_failed(e) : 0;
}
