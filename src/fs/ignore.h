/*
 * ignore.h - the rules of one ignore file, as git reads them.
 *
 * Nothing here does I/O, or knows how the files of several folders combine: walk.h does that.
 */
#pragma once

#include "core/buf.h"

/* A zeroed struct has no rules. */
struct ignore {
    struct ignore_rule *rules;
    size_t count;
};

enum ignore_verdict {
    IGNORE_UNDECIDED, /* no rule matches */
    IGNORE_EXCLUDED,
    IGNORE_INCLUDED, /* by a rule that starts with "!" */
};

/* Adds the rules in a file's text. They outrank those added before. */
void ignore_add(struct ignore *ignore, struct span text);

/* `path` is relative to the file's folder. The folders that lead to it are not judged: a caller
 * that finds one excluded must not ask about what it holds. */
enum ignore_verdict ignore_judge(const struct ignore *ignore, struct span path, bool is_folder);

/* Writes a text with the same rules. */
void ignore_write(const struct ignore *ignore, struct buf *out);

void ignore_drop(struct ignore *ignore);
