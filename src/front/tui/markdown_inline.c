/*
 * A mark counts only if its partner follows within REACH bytes. So its meaning never depends on how
 * the text arrived, and no text takes more than linear time.
 *
 * The rules are stricter than CommonMark's, since programmers write `x**2`, `*.c` and `__init__`.
 */
#include <ctype.h>

#include "front/tui/markdown_private.h"

#define REACH KIB
#define DEPTH_MAX 4
#define MARKS "\\`*_~["

#define UNDECIDED SIZE_MAX

/* The text from a mark on, as far as it reaches. */
struct sight {
    struct span text;
    bool is_final; /* no more of it can come */
};

static size_t run_at(struct span text, size_t offset) {
    size_t end = offset + 1;

    while (end < text.len && text.ptr[end] == text.ptr[offset]) {
        end++;
    }
    return end - offset;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool is_wordlike(char c) {
    return isalnum((unsigned char)c) || (c & 0x80);
}

static size_t not_found(struct sight sight) {
    return sight.is_final ? 0 : UNDECIDED;
}

/* Each find_ function returns the offset after the closing mark, or 0, or UNDECIDED. */
static size_t find_code_end(struct sight sight, size_t start) {
    size_t len = run_at(sight.text, start);

    for (size_t i = start + len; i < sight.text.len;) {
        size_t run = sight.text.ptr[i] == '`' ? run_at(sight.text, i) : 0;
        i += MAX(run, 1);
        if (run == len && (i < sight.text.len || sight.is_final)) {
            return i;
        }
    }
    return not_found(sight);
}

static bool opens(struct span text, size_t len, char last) {
    char mark = *text.ptr, next = byte_at(text, len);

    if (len > 3 || is_blank(next) || (mark == '~' && len != 2)) {
        return false;
    }
    if (mark == '_' ? is_wordlike(last) : isalnum((unsigned char)last)) {
        return false;
    }
    return !is_one_of("/.=)]", last) && !is_one_of(len == 1 ? ".,/)" : ",/)", next);
}

static bool closes(struct span text, size_t len, size_t at, size_t run) {
    char mark = *text.ptr, next = byte_at(text, at + run);

    if (is_blank(text.ptr[at - 1]) || (run != len && run != 3)) {
        return false;
    }
    return mark == '_' ? !is_wordlike(next) : len > 1 || !isalnum((unsigned char)next);
}

static size_t find_emphasis_end(struct sight sight, size_t len) {
    struct span text = sight.text;
    bool minds_code = true;

    for (size_t i = len; i < text.len;) {
        if (text.ptr[i] == '`' && minds_code) {
            size_t end = find_code_end(sight, i);
            minds_code = end != 0;
            i = MAX(end, i + 1);
        } else if (text.ptr[i] == *text.ptr) {
            size_t run = run_at(text, i);
            if (closes(text, len, i, run) && (i + run < text.len || sight.is_final)) {
                return i + run;
            }
            i += run;
        } else {
            i += text.ptr[i] == '\\' ? 2 : 1;
        }
    }
    return not_found(sight);
}

static size_t find_bracket_end(struct sight sight, size_t start, char closing) {
    size_t depth = 0;

    for (size_t i = start; i < sight.text.len; i++) {
        char c = sight.text.ptr[i];
        if (c == '\\') {
            i++;
        } else if (c == sight.text.ptr[start]) {
            depth++;
        } else if (c == closing && --depth == 0) {
            return i + 1 < sight.text.len || sight.is_final ? i + 1 : UNDECIDED;
        }
    }
    return not_found(sight);
}

static void add_within(const struct phrasing *outer, unsigned ink, struct span text,
                       struct inked *out) {
    struct phrasing inner = {ink_within(outer->ink, ink), outer->keeps_marks, '\0',
                             outer->depth + 1};

    phrasing_read(&inner, &text, true, out);
}

static struct span between(struct span text, size_t start, size_t end) {
    return span_after(span_head(text, end), start);
}

/* Each read_ function returns how many bytes it has dealt with, or 0 if the mark is only text, or
 * UNDECIDED. */
static size_t read_escape(const struct phrasing *phrasing, struct sight sight, struct inked *out) {
    if (!ispunct((unsigned char)byte_at(sight.text, 1))) {
        return 0;
    }
    inked_add(out, phrasing->ink, between(sight.text, 1, 2));
    return 2;
}

static size_t read_code(const struct phrasing *phrasing, struct sight sight, struct inked *out) {
    size_t end = find_code_end(sight, 0), len = run_at(sight.text, 0);

    if (end == 0 || end == UNDECIDED) {
        return end;
    }
    struct span code = between(sight.text, len, end - len);
    if (span_starts(code, " ") && span_ends(code, " ") && span_trim(code).len > 0) {
        code = between(code, 1, code.len - 1);
    }
    inked_add(out, ink_within(phrasing->ink, INK_CODE),
              phrasing->keeps_marks ? span_head(sight.text, end) : code);
    return end;
}

static size_t read_emphasis(const struct phrasing *phrasing, struct sight sight,
                            struct inked *out) {
    static const unsigned inks[] = {0, INK_ITALIC, INK_BOLD, INK_BOLD | INK_ITALIC};
    size_t len = run_at(sight.text, 0);
    size_t end = opens(sight.text, len, phrasing->last) ? find_emphasis_end(sight, len) : 0;

    if (end == 0 || end == UNDECIDED) {
        return end;
    }
    if (span_starts(sight.text, "__") && !memchr(sight.text.ptr, ' ', end)) {
        return 0;
    }
    struct span mark = span_head(sight.text, phrasing->keeps_marks ? len : 0);
    inked_add(out, phrasing->ink, mark);
    add_within(phrasing, *sight.text.ptr == '~' ? INK_STRIKE : inks[len],
               between(sight.text, len, end - len), out);
    inked_add(out, phrasing->ink, mark);
    return end;
}

/* The target is always shown, since the label may say anything. */
static size_t read_link(const struct phrasing *phrasing, struct sight sight, struct inked *out) {
    size_t middle = isalnum((unsigned char)phrasing->last) ? 0 : find_bracket_end(sight, 0, ']');

    if (middle == 0 || middle == UNDECIDED) {
        return middle;
    }
    size_t end = byte_at(sight.text, middle) == '(' ? find_bracket_end(sight, middle, ')') : 0;
    if (end == 0 || end == UNDECIDED) {
        return end;
    }
    struct span label = between(sight.text, 1, middle - 1);
    struct span target = between(sight.text, middle + 1, end - 1);
    if (label.len == 0 || target.len == 0) {
        return 0;
    }
    if (span_equal(label, target)) {
        inked_add(out, phrasing->ink | INK_UNDERLINE, target);
    } else {
        add_within(phrasing, INK_UNDERLINE, label, out);
        inked_add(out, phrasing->ink, span_of(" "));
        inked_add(out, phrasing->ink | INK_DIM, between(sight.text, middle, end));
    }
    return end;
}

static size_t read_mark(const struct phrasing *phrasing, struct sight sight, struct inked *out) {
    char mark = *sight.text.ptr;
    size_t len = is_one_of("\\[", mark) ? 1 : run_at(sight.text, 0);

    if (len == sight.text.len && !sight.is_final) {
        return UNDECIDED;
    }
    size_t taken = mark == '\\'                   ? read_escape(phrasing, sight, out)
                   : mark == '`'                  ? read_code(phrasing, sight, out)
                   : phrasing->depth == DEPTH_MAX ? 0
                   : mark == '['                  ? read_link(phrasing, sight, out)
                                                  : read_emphasis(phrasing, sight, out);
    if (taken == 0) {
        inked_add(out, phrasing->ink, span_head(sight.text, len));
    }
    return taken ? taken : len;
}

void phrasing_read(struct phrasing *phrasing, struct span *line, bool is_whole, struct inked *out) {
    while (line->len > 0) {
        struct sight sight = {span_head(*line, REACH), is_whole || line->len >= REACH};
        size_t len = 0;

        while (len < line->len && !is_one_of(MARKS, line->ptr[len])) {
            len++;
        }
        if (len > 0) {
            inked_add(out, phrasing->ink, span_head(*line, len));
        } else if ((len = read_mark(phrasing, sight, out)) == UNDECIDED) {
            return;
        }
        phrasing->last = span_shift(line, len).ptr[len - 1];
    }
}
