/*
 * edit.h - replace text in a file's bytes: the edit_file tool, less its I/O.
 *
 * Every byte outside a match stays as it is, whatever the encoding. A model is not shown carriage
 * returns, so text that is not found exactly is sought again with LF and CRLF alike, and the new
 * text takes the line endings of the place it lands in. (An edit that changes nothing but line
 * endings is taken at its word.) The messages are for the model, in the names of the tool's
 * parameters.
 */
#pragma once

#include "core/buf.h"
#include "core/err.h"

/* A program is given no advice, and may replace text with itself. */
enum edit_manner {
    EDIT_FOR_MODEL,
    EDIT_TEXT,  /* for a program; -EILSEQ unless the content is UTF-8 */
    EDIT_BYTES, /* for a program; line endings are bytes like any others */
};

struct edit {
    struct span old_text, new_text;
    bool replace_all;
    enum edit_manner manner;
};

struct edit_result {
    size_t count;        /* of replacements */
    uint64_t first_line; /* where the first one starts, from 1 */
};

/*
 * Adds the edited content to `out`, or adds nothing and fails with:
 *   -EINVAL    the old text is empty, or nothing would change
 *   -ESRCH     no match
 *   -ENOTUNIQ  several matches, without replace_all
 *   -EILSEQ    the content is UTF-16
 *   -EFBIG     the result is more than `out` takes
 */
int edit_apply(struct span content, const struct edit *edit, struct buf *out,
               struct edit_result *result, struct err *e);
