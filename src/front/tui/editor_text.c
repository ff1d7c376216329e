#include "front/tui/editor_text.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/editor.h"
#include "front/tui/width.h"

/* A mark is a byte that UTF-8 never has, and a slot's number in three bytes of six bits. */
#define MARK '\xff'
#define MARK_LEN 4

/* More than the buffers can refer to, and less than a mark can count. */
#define FOLD_COST_MAX (64 * MIB)
#define FOLD_OVERHEAD KIB

void typed_init(struct typed *typed) {
    *typed = (struct typed){.text = BUF_INIT(TYPED_MAX),
                            .place = TYPED_AT_DRAFT,
                            .killed = BUF_INIT(TYPED_MAX),
                            .draft = BUF_INIT(TYPED_MAX),
                            .searched = BUF_INIT(TYPED_MAX)};
}

static struct fold *fold_at(const struct typed *typed, const char *mark) {
    size_t slot = 0;

    for (size_t i = 1; i < MARK_LEN; i++) {
        slot = slot << 6 | ((size_t)mark[i] & 0x3f);
    }
    return &typed->folds[slot];
}

/* Moves what precedes the next mark to `plain`, and drops the mark. NULL if there is none. */
static struct fold *next_fold(const struct typed *typed, struct span *text, struct span *plain) {
    const char *mark = memchr(text->ptr, MARK, text->len);

    *plain = span_shift(text, mark ? (size_t)(mark - text->ptr) : text->len);
    return mark ? fold_at(typed, span_shift(text, MARK_LEN).ptr) : NULL;
}

static size_t whole_length(const struct typed *typed, struct span text) {
    size_t len = 0;

    for (struct span plain; text.len > 0;) {
        const struct fold *fold = next_fold(typed, &text, &plain);
        len += plain.len + (fold ? fold->len : 0);
    }
    return len;
}

static char *unfold(const struct typed *typed, struct span text) {
    struct buf whole = BUF_INIT(EDITOR_TEXT_MAX);

    for (struct span plain; text.len > 0;) {
        const struct fold *fold = next_fold(typed, &text, &plain);
        buf_add(&whole, plain);
        if (fold) {
            buf_add(&whole, (struct span){fold->text, fold->len});
        }
    }
    return buf_take(&whole);
}

/* Gives up the past, and with it the folds that no buffer refers to. */
static void forget(struct typed *typed) {
    const struct span texts[] = {buf_span(&typed->text), buf_span(&typed->killed),
                                 buf_span(&typed->draft), buf_span(&typed->searched)};

    while (typed->version_count > 0) {
        free(typed->versions[--typed->version_count].text);
    }
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct span text = texts[i], plain;
        for (struct fold *fold; (fold = next_fold(typed, &text, &plain));) {
            fold->is_used = true;
        }
    }
    for (size_t i = 0; i < typed->fold_count; i++) {
        struct fold *fold = &typed->folds[i];
        if (fold->text && !fold->is_used) {
            typed->fold_cost -= fold->len + FOLD_OVERHEAD;
            free(mem_take(&fold->text));
        }
        fold->is_used = false;
    }
}

void typed_drop(struct typed *typed) {
    buf_drop(&typed->text);
    buf_drop(&typed->killed);
    buf_drop(&typed->draft);
    buf_drop(&typed->searched);
    forget(typed);
    free(typed->folds);
}

static size_t count_lines(struct span text) {
    size_t lines = 0;

    for (struct span line; span_split(&text, '\n', &line);) {
        lines++;
    }
    return lines;
}

/* Takes `text`, and adds its mark to `out`. */
static void add_fold(struct typed *typed, struct buf *out, char *text) {
    size_t slot = 0;

    while (slot < typed->fold_count && typed->folds[slot].text) {
        slot++;
    }
    if (slot == typed->fold_count) {
        typed->folds = xgrow(typed->folds, typed->fold_count++, sizeof *typed->folds);
    }
    typed->folds[slot] = (struct fold){text, strlen(text), count_lines(span_of(text))};
    typed->fold_cost += typed->folds[slot].len + FOLD_OVERHEAD;
    buf_add_char(out, MARK);
    for (size_t i = MARK_LEN - 1; i-- > 0;) {
        buf_add_char(out, (char)(0x80 | (slot >> 6 * i & 0x3f)));
    }
}

const struct fold *typed_fold(const struct typed *typed, struct span cell) {
    return cell.len > 0 && *cell.ptr == MARK ? fold_at(typed, cell.ptr) : NULL;
}

struct span typed_cell(const struct typed *typed, size_t at) {
    struct span rest = span_after(buf_span(&typed->text), at), cell;

    if (rest.len == 0 || (unsigned char)*rest.ptr < ' ' || *rest.ptr == MARK) {
        return span_head(rest, rest.len > 0 && *rest.ptr == MARK ? MARK_LEN : 1);
    }
    width_next(&rest, &cell);
    return cell;
}

/* Clusters can only be told from the left, but one always ends between two ASCII characters. */
size_t typed_cell_start(const struct typed *typed, size_t at) {
    const char *text = buf_text(&typed->text);
    size_t start = at;

    if (at >= typed->text.len) {
        return typed->text.len;
    }
    while (start > 0 && text[start - 1] != '\n' && ((text[start - 1] | text[start]) & 0x80)) {
        start--;
    }
    for (size_t len; start + (len = typed_cell(typed, start).len) <= at;) {
        start += len;
    }
    return start;
}

/* With no room left, the text is folded on both sides of the caret, where it is long. */
static void add_part(struct typed *typed, struct buf *out, struct span part, bool is_crowded) {
    if (is_crowded && part.len > TYPED_MAX / 4) {
        add_fold(typed, out, unfold(typed, part));
    } else {
        buf_add(out, part);
    }
}

bool typed_replace(struct typed *typed, size_t from, size_t to, struct span text) {
    struct span head = span_head(buf_span(&typed->text), from);
    struct span tail = span_after(buf_span(&typed->text), to);
    bool is_crowded = head.len + text.len + tail.len > TYPED_MAX;
    struct buf changed = BUF_INIT(TYPED_MAX);

    if (whole_length(typed, head) + whole_length(typed, text) + whole_length(typed, tail) >
        EDITOR_TEXT_MAX) {
        return false;
    }
    add_part(typed, &changed, head, is_crowded);
    add_part(typed, &changed, text, is_crowded);
    size_t end = changed.len;
    add_part(typed, &changed, tail, is_crowded);
    buf_drop(&typed->text);
    typed->text = changed;

    /* What now stands side by side may have become one cluster. */
    size_t start = typed_cell_start(typed, end);
    typed->caret = start == end ? end : start + typed_cell(typed, start).len;
    if (typed->fold_cost > FOLD_COST_MAX) {
        forget(typed);
    }
    return true;
}

bool typed_import(struct typed *typed, size_t from, size_t to, struct span bytes, size_t len_max,
                  size_t lines_max) {
    struct span all = buf_span(&typed->text);
    size_t kept =
        whole_length(typed, span_head(all, from)) + whole_length(typed, span_after(all, to));
    SCOPED(buf) struct buf text = BUF_INIT(EDITOR_TEXT_MAX - kept);
    SCOPED(buf) struct buf mark = BUF_INIT(MARK_LEN);

    utf8_repair(&text, bytes);
    if (text.overflowed) {
        return false;
    }
    if (text.len <= len_max && count_lines(buf_span(&text)) <= lines_max) {
        return typed_replace(typed, from, to, buf_span(&text));
    }
    add_fold(typed, &mark, buf_take(&text));
    return typed_replace(typed, from, to, buf_span(&mark));
}

void typed_remember(struct typed *typed) {
    if (typed->version_count == TYPED_UNDO_MAX) {
        free(typed->versions[0].text);
        memmove(typed->versions, typed->versions + 1,
                --typed->version_count * sizeof *typed->versions);
    }
    typed->versions[typed->version_count++] =
        (struct version){xstrdup(buf_text(&typed->text)), typed->caret, typed->place};
}

/* A key that changed nothing is no step. */
void typed_undo(struct typed *typed) {
    while (typed->version_count > 0) {
        struct version last = typed->versions[--typed->version_count];
        SCOPED(mem) char *text = last.text;

        if (!span_is(buf_span(&typed->text), text)) {
            buf_clear(&typed->text);
            buf_add_text(&typed->text, text);
            typed->caret = last.caret;
            typed->place = last.place;
            return;
        }
    }
}

char *typed_whole(const struct typed *typed) {
    return unfold(typed, buf_span(&typed->text));
}

void typed_clear(struct typed *typed) {
    buf_clear(&typed->text);
    buf_clear(&typed->draft);
    buf_clear(&typed->searched);
    typed->caret = 0;
    forget(typed);
}
