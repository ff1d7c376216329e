/*
 * edit.c - a model's edit of a file, beside the plainest replacement that there is.
 */
#include "fuzz.h"

#include "fs/edit.h"

static size_t replace_plainly(struct span content, struct span old, struct span new,
                              struct buf *out) {
    size_t count = 0;

    for (const char *at; (at = memmem(content.ptr, content.len, old.ptr, old.len)); count++) {
        buf_add(out, span_shift(&content, (size_t)(at - content.ptr)));
        buf_add(out, new);
        span_shift(&content, old.len);
    }
    buf_add(out, content);
    return count;
}

/* The same edit of the file as Windows would have saved it keeps it so. */
static void check_crlf(struct span content, const struct edit *edit, struct span edited) {
    SCOPED(buf) struct buf from_windows = ROOMY_BUF;
    SCOPED(buf) struct buf wanted = ROOMY_BUF;
    SCOPED(buf) struct buf got = ROOMY_BUF;
    struct edit_result result;
    struct err e;

    add_with_crlf(&from_windows, content);
    add_with_crlf(&wanted, edited);
    if (edit_apply(buf_span(&from_windows), edit, &got, &result, &e) != -EILSEQ) {
        CHECK_SAME(buf_span(&got), buf_span(&wanted));
    }
}

/* The input is a byte of options, the old text, "|", the new text, "|", and the file. */
void fuzz_edit(struct span input) {
    SCOPED(buf) struct buf edited = BUF_INIT(MIB);
    SCOPED(buf) struct buf wanted = BUF_INIT(MIB);
    uint32_t options = take_number(&input, 1);
    bool has_cr = memchr(input.ptr, '\r', input.len);
    struct edit edit = {span_of(""), span_of(""), options & 1, (options >> 1) % (EDIT_BYTES + 1)};
    struct edit_result result;
    struct err e;

    span_split(&input, '|', &edit.old_text);
    span_split(&input, '|', &edit.new_text);
    if (edit_apply(input, &edit, &edited, &result, &e) < 0) {
        CHECK(edited.len == 0 && *e.msg);
        CHECK(e.code != -ESRCH ||
              !memmem(input.ptr, input.len, edit.old_text.ptr, edit.old_text.len));
        return;
    }
    CHECK(result.count == 1 || (result.count > 1 && edit.replace_all));
    if (!has_cr || edit.manner == EDIT_BYTES) {
        CHECK(replace_plainly(input, edit.old_text, edit.new_text, &wanted) == result.count);
        CHECK_SAME(buf_span(&edited), buf_span(&wanted));
    }
    if (!has_cr && edit.manner != EDIT_BYTES && memchr(input.ptr, '\n', input.len)) {
        check_crlf(input, &edit, buf_span(&edited));
    }
}
