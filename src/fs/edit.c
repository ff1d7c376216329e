#include "fs/edit.h"

#include <inttypes.h>

#include "core/utf8.h"
#include "fs/edit_miss.h"
#include "fs/lanes.h"

#define LINES_LISTED_MAX 20

/* Finds matches from left to right. A copy carries on by itself from the same place. */
struct finder {
    struct span content;
    struct span haystack; /* the content, or if `loose`, the content with LF for CRLF */
    struct span needle;
    bool loose;
    bool is_exact;                  /* a CRLF is two bytes like any others */
    size_t from;                    /* where in the haystack to look next */
    size_t haystack_at, content_at; /* one place, in both */
};

/* Writes the edited content from left to right. */
struct splicer {
    struct span content;
    struct span new_text;
    bool verbatim; /* the new text keeps its own line endings */
    bool must_change;
    size_t line_end; /* the offset of the LF that ends the line last asked about, or the length */
    const char *ending; /* of that line; NULL before the first question */
    struct buf *out;
};

static bool is_crlf_at(struct span s, size_t at) {
    return at + 1 < s.len && s.ptr[at] == '\r' && s.ptr[at + 1] == '\n';
}

/* Moves a line off `s`. Returns its ending, which is "" if `s` ends first. */
static const char *shift_line(struct span *s, struct span *line) {
    size_t len = s->len;

    *line = span_head(*s, 0);
    if (!span_split(s, '\n', line) || line->len == len) {
        return "";
    }
    bool crlf = line->len > 0 && line->ptr[line->len - 1] == '\r';
    line->len -= crlf;
    return crlf ? "\r\n" : "\n";
}

static struct buf with_plain_newlines(struct span s) {
    struct buf plain = BUF_INIT(s.len);
    char *to = buf_reserve(&plain, s.len);
    size_t len = 0;

    for (size_t i = 0; i < s.len; i++) {
        if (!is_crlf_at(s, i)) {
            to[len++] = s.ptr[i];
        }
    }
    buf_commit(&plain, len);
    return plain;
}

/* Offsets must be asked for in rising order. */
static size_t content_offset(struct finder *f, size_t haystack_offset) {
    if (!f->loose) {
        return haystack_offset;
    }
    for (; f->haystack_at < haystack_offset; f->haystack_at++) {
        f->content_at += is_crlf_at(f->content, f->content_at) ? 2 : 1;
    }
    return f->content_at;
}

static const char *find_from(const struct finder *f, size_t from) {
    struct span rest = span_after(f->haystack, from);
    return rest.len < f->needle.len ? NULL
                                    : memmem(rest.ptr, rest.len, f->needle.ptr, f->needle.len);
}

/* The next match, as a part of the content. */
static bool find_next(struct finder *f, struct span *match) {
    const char *found = find_from(f, f->from);
    if (!found) {
        return false;
    }
    size_t offset = (size_t)(found - f->haystack.ptr), start = content_offset(f, offset);

    /* A match that starts with the LF of a CRLF takes the CR too, unless the last one did. */
    if (!f->is_exact && offset > f->from && is_crlf_at(f->content, start - 1)) {
        start--;
    }
    f->from = offset + f->needle.len;
    *match = (struct span){f->content.ptr + start, content_offset(f, f->from) - start};
    return true;
}

static uint64_t lines_between(const char *from, const char *to) {
    return lanes_count_newlines((struct span){from, (size_t)(to - from)});
}

/* There is at least one match. */
static int require_one_match(struct finder f, struct err *e) {
    SCOPED(buf) struct buf lines = BUF_INIT(sizeof e->msg);
    const char *counted = f.content.ptr;
    uint64_t line = 1;
    size_t count = 0, listed = 0;

    for (struct span match; find_next(&f, &match); count++) {
        uint64_t further = lines_between(counted, match.ptr);
        counted = match.ptr;
        line += further;
        if ((count == 0 || further > 0) && listed++ < LINES_LISTED_MAX) {
            buf_printf(&lines, "%s%" PRIu64, count > 0 ? ", " : "", line);
        }
    }
    if (count > 1) {
        return err_set(e, -ENOTUNIQ,
                       "old_string matches %zu places, at line%s %s%s. Add surrounding text to "
                       "pick one, or set replace_all to change them all.",
                       count, listed > 1 ? "s" : "", buf_text(&lines),
                       listed > LINES_LISTED_MAX ? " and more" : "");
    }
    if (find_from(&f, f.from - f.needle.len + 1)) {
        return err_set(e, -ENOTUNIQ,
                       "old_string matches places that overlap, from line %" PRIu64
                       " on. Add surrounding text to pick one.",
                       line);
    }
    return 0;
}

static int require_no_second(struct finder f, struct err *e) {
    size_t count = 0;

    for (struct span match; find_next(&f, &match);) {
        count++;
    }
    return count > 1 ? err_set(e, -ENOTUNIQ, "the old text is there %zu times", count) : 0;
}

/* How the line that holds `offset` ends, or else the line before; "" if the file is one line. The
 * answer is kept, since one long line may hold a million matches. */
static const char *ending_at(struct splicer *s, size_t offset) {
    if (!s->ending || offset > s->line_end) {
        const char *start = s->content.ptr;
        const char *newline = memchr(start + offset, '\n', s->content.len - offset);

        s->line_end = newline ? (size_t)(newline - start) : s->content.len;
        newline = newline ? newline : memrchr(start, '\n', offset);
        s->ending = !newline ? "" : newline > start && newline[-1] == '\r' ? "\r\n" : "\n";
    }
    return s->ending;
}

/* Each new line ends as the old line in its place did, and further ones as the last of those. */
static void add_new_text(struct splicer *s, struct span match) {
    const char *ending = s->verbatim ? "" : ending_at(s, (size_t)(match.ptr - s->content.ptr));
    struct span rest = s->new_text, line, old_line;

    if (!*ending) {
        buf_add(s->out, rest);
        return;
    }
    while (*shift_line(&rest, &line)) {
        const char *old_ending = shift_line(&match, &old_line);
        ending = *old_ending ? old_ending : ending;
        buf_add(s->out, line);
        buf_add_text(s->out, ending);
    }
    buf_add(s->out, line);
}

static struct edit_result splice_matches(struct splicer *s, struct finder f) {
    struct edit_result result = {0};
    struct span rest = s->content;

    for (struct span match; !s->out->overflowed && find_next(&f, &match); result.count++) {
        if (result.count == 0) {
            result.first_line = 1 + lines_between(rest.ptr, match.ptr);
        }
        buf_add(s->out, span_shift(&rest, (size_t)(match.ptr - rest.ptr)));
        span_shift(&rest, match.len);
        add_new_text(s, match);
    }
    buf_add(s->out, rest);
    return result;
}

static int replace(struct splicer *s, struct finder f, struct edit_result *result, struct err *e) {
    size_t kept = s->out->len;
    struct edit_result done = splice_matches(s, f);

    if (s->out->overflowed) {
        buf_truncate(s->out, kept);
        return err_set(e, -EFBIG, "The edited file would be over the limit of %zu %s.",
                       LIMIT_ARG(s->out->max));
    }
    if (s->must_change && span_equal(span_after(buf_span(s->out), kept), s->content)) {
        buf_truncate(s->out, kept);
        return err_set(e, -EINVAL, "The file already has new_string there; nothing would change.");
    }
    *result = done;
    return 0;
}

/* By its mark, or else by ASCII letters with a NUL beside each. */
static bool is_utf16(struct span content) {
    struct span head = span_head(content, 64);
    size_t nuls[2] = {0};

    for (size_t i = 0; i < head.len; i++) {
        nuls[i % 2] += head.ptr[i] == '\0';
    }
    return span_starts(head, "\xff\xfe") || span_starts(head, "\xfe\xff") ||
           (head.len >= 4 && MIN(nuls[0], nuls[1]) == 0 && MAX(nuls[0], nuls[1]) == head.len / 2);
}

static int check_request(struct span content, const struct edit *edit, struct err *e) {
    if (edit->old_text.len == 0) {
        return err_set(e, -EINVAL,
                       "old_string is empty. To insert text, give the text beside that place as "
                       "old_string and repeat it in new_string.");
    }
    if (edit->manner != EDIT_FOR_MODEL) {
        bool fits = edit->manner == EDIT_BYTES || utf8_valid(content);
        return fits ? 0 : err_set(e, -EILSEQ, "the file is not UTF-8 text");
    }
    if (span_equal(edit->old_text, edit->new_text)) {
        return err_set(e, -EINVAL, "old_string and new_string are the same; nothing would change.");
    }
    if (is_utf16(content)) {
        return err_set(e, -EILSEQ,
                       "The file is UTF-16, which cannot be edited in place. Convert it to UTF-8 "
                       "with iconv, edit it, and convert it back.");
    }
    return 0;
}

int edit_apply(struct span content, const struct edit *edit, struct buf *out,
               struct edit_result *result, struct err *e) {
    if (check_request(content, edit, e) < 0) {
        return e->code;
    }
    SCOPED(buf) struct buf plain_old = with_plain_newlines(edit->old_text);
    SCOPED(buf) struct buf plain_new = with_plain_newlines(edit->new_text);
    SCOPED(buf) struct buf plain_content = BUF_INIT(0);
    bool for_model = edit->manner == EDIT_FOR_MODEL, is_exact = edit->manner == EDIT_BYTES;
    struct finder f = {content, .haystack = content, .needle = edit->old_text,
                       .is_exact = is_exact};

    bool is_there = find_from(&f, 0);
    if (!is_there && !is_exact) {
        plain_content = with_plain_newlines(content);
        f.haystack = buf_span(&plain_content);
        f.needle = buf_span(&plain_old);
        f.loose = true;
        is_there = find_from(&f, 0);
    }
    if (!is_there) {
        return for_model ? edit_miss_explain(f.haystack, f.needle, e)
                         : err_set(e, -ESRCH, "the old text is not there");
    }
    if (!edit->replace_all && (for_model ? require_one_match(f, e) : require_no_second(f, e)) < 0) {
        return e->code;
    }
    struct splicer s = {
        .content = content,
        .new_text = edit->new_text,
        .verbatim = is_exact || (span_equal(buf_span(&plain_old), buf_span(&plain_new)) &&
                                 !span_equal(edit->old_text, edit->new_text)),
        .must_change = for_model,
        .out = out,
    };
    return replace(&s, f, result, e);
}
