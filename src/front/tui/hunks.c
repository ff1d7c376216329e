#include "front/tui/hunks.h"

#include <inttypes.h>

#include "snapshot/merge/lines.h"

#define NUMBER_COLUMNS 5
#define NUMBERED_COLUMNS_MIN 30 /* of the terminal */
#define ROWS_PER_LINE_MAX 3

struct range {
    uint64_t next, left; /* lines */
};

struct pen {
    struct rows *rows;
    size_t first_row, rows_max;
    struct hunks_tally tally;
    struct range old, new;
    size_t number_columns;
    bool has_hunks;

    bool is_excerpt;
    bool ends_mid_line;  /* on both sides, as most excerpts do, so it is not worth a remark */
    struct span unshown; /* of its old text */
};

static bool is_full(const struct pen *pen) {
    return pen->rows->count - pen->first_row >= pen->rows_max;
}

/* The columns in front of the sign. */
static size_t margin_of(const struct pen *pen) {
    return pen->number_columns + (pen->number_columns > 0 ? 1 : 2);
}

static void draw_line(const struct pen *pen, char sign, uint64_t number, struct span text) {
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;
    unsigned ink = sign == '+' ? INK_GOOD : sign == '-' ? INK_BAD : INK_DIM;
    struct rows *rows = pen->rows;

    rows_spell(&spelled, text, 0);
    text = buf_span(&spelled);
    if (pen->number_columns > 0 && sign != '\\') {
        rows_printf(rows, INK_DIM, "%*" PRIu64, (int)pen->number_columns, number);
    }
    rows_pad(rows, margin_of(pen));
    rows_printf(rows, ink, "%c ", sign);
    rows_add_part(rows, ink, &text);
    rows_end(rows);
    for (size_t row = 2; text.len > 0; row++) {
        rows_pad(rows, margin_of(pen));
        rows_add(rows, INK_DIM, span_of(HUNKS_GOES_ON));
        if (row == ROWS_PER_LINE_MAX && pen->rows_max != SIZE_MAX) {
            rows_add_fitted(rows, ink, span_shift(&text, text.len));
        }
        rows_add_part(rows, ink, &text);
        rows_end(rows);
    }
}

static void step(struct range *range) {
    range->next++;
    range->left -= range->left > 0;
}

static void take_line(struct pen *pen, char sign, struct span text) {
    if (is_full(pen)) {
        pen->tally.folded += sign != '\\';
    } else if (sign != '\\') {
        draw_line(pen, sign, sign == '-' ? pen->old.next : pen->new.next, text);
    } else if (!pen->ends_mid_line) {
        draw_line(pen, sign, 0, span_trim(text));
    }
    if (sign == '-' || sign == ' ') {
        step(&pen->old);
        span_split(&pen->unshown, '\n', &text);
    }
    if (sign == '+' || sign == ' ') {
        step(&pen->new);
    }
    pen->tally.added += sign == '+';
    pen->tally.removed += sign == '-';
}

/* The lines of an excerpt that lie between its hunks. */
static void take_unshown(struct pen *pen, uint64_t until) {
    struct span rest = pen->unshown, line;

    while (pen->old.next < until && span_split(&rest, '\n', &line)) {
        take_line(pen, ' ', line);
    }
}

/* Reads "12,3 " or "12 ". */
static bool read_range(struct span *text, struct range *range) {
    struct span both, first;

    range->left = 1;
    return span_split(text, ' ', &both) && span_split(&both, ',', &first) &&
           span_number(first, 10, &range->next) &&
           (both.len == 0 || span_number(both, 10, &range->left));
}

static bool begin_hunk(struct pen *pen, struct span header) {
    struct range old, new;

    if (!span_skip(&header, "@@ -") || !read_range(&header, &old) || !span_skip(&header, "+") ||
        !read_range(&header, &new)) {
        return false;
    }
    take_unshown(pen, old.next);
    pen->old = old;
    pen->new = new;
    if (!pen->is_excerpt && pen->rows->columns >= NUMBERED_COLUMNS_MIN) {
        int digits = snprintf(NULL, 0, "%" PRIu64, MAX(old.next + old.left, new.next + new.left));
        pen->number_columns = MAX((size_t)digits, NUMBER_COLUMNS);
    }
    if (pen->has_hunks && !pen->is_excerpt && !is_full(pen)) {
        rows_printf(pen->rows, INK_DIM, "%*s…", (int)margin_of(pen) - 2, "");
        rows_end(pen->rows);
    }
    pen->has_hunks = true;
    return true;
}

static int hear(void *pen, enum patch_part part, struct span line, struct err *e) {
    (void)e;
    if (part == PATCH_HUNK) {
        begin_hunk(pen, line);
    } else {
        take_line(pen, *line.ptr, span_after(span_head(line, line.len - 1), 1));
    }
    return 0;
}

static void compare(struct pen *pen, struct span before, struct span after) {
    struct patch_sink sink = {hear, pen};
    struct err e;

    /* If libgit2 is missing, all of one and then all of the other is still the truth. */
    if (!span_equal(before, after) && lines_diff(before, after, sink, &e) < 0) {
        lines_diff(before, span_of(""), sink, &e);
        lines_diff(span_of(""), after, sink, &e);
    }
}

struct hunks_tally hunks_draw_change(struct span before, struct span after, size_t rows_max,
                                     struct rows *rows) {
    struct pen pen = {rows, rows->count, rows_max};

    compare(&pen, before, after);
    return pen.tally;
}

void hunks_draw_excerpt(struct span before, struct span after, struct rows *rows) {
    struct pen pen = {.rows = rows,
                      .rows_max = SIZE_MAX,
                      .old.next = 1,
                      .is_excerpt = true,
                      .ends_mid_line = !span_ends(before, "\n") && !span_ends(after, "\n"),
                      .unshown = before};

    compare(&pen, before, after);
    take_unshown(&pen, UINT64_MAX);
}

/* "a/NAME b/NAME" is NAME, and anything else itself. */
static struct span file_name(struct span names) {
    struct span old = span_head(names, names.len / 2), new = span_after(names, old.len);

    return span_skip(&old, "a/") && span_skip(&new, " b/") && span_equal(old, new) ? new : names;
}

static bool is_of_hunk(const struct pen *pen, struct span line) {
    bool has_old = pen->old.left > 0, has_new = pen->new.left > 0;

    return span_starts(line, "\\ ") || (has_old && span_starts(line, "-")) ||
           (has_new && span_starts(line, "+")) ||
           (has_old && has_new && (line.len == 0 || span_starts(line, " ")));
}

void hunks_draw_patch(struct span patch, struct rows *rows) {
    struct pen pen = {.rows = rows, .rows_max = SIZE_MAX};
    size_t first_row = rows->count;
    bool is_named = false;
    struct span line;

    while (span_split(&patch, '\n', &line)) {
        if (is_of_hunk(&pen, line)) {
            take_line(&pen, (char)(line.len > 0 ? *line.ptr : ' '), span_after(line, 1));
        } else if (begin_hunk(&pen, line)) {
            is_named = false;
        } else if (span_skip(&line, "diff --git ")) {
            if (rows->count > first_row) {
                rows_end(rows);
            }
            rows_add_wrapped(rows, INK_BOLD, file_name(line), 2);
            pen = (struct pen){.rows = rows, .rows_max = SIZE_MAX};
            is_named = true;
        } else if (!is_named || !(span_starts(line, "index ") || span_starts(line, "--- ") ||
                                  span_starts(line, "+++ "))) {
            rows_pad(rows, 2);
            rows_add_wrapped(rows, INK_DIM, line, 2);
            pen.has_hunks = false;
        }
    }
}
