#include "front/tui/markdown_private.h"
#include "front/tui/width.h"

#define TAB_COLUMNS 4
#define DIGITS_MAX 9
#define BAR "│ "

size_t margin_unindent(struct span *line, size_t most) {
    size_t columns = 0;

    while (columns < most && line->len > 0 && is_one_of(" \t", *line->ptr)) {
        columns += *span_shift(line, 1).ptr == '\t' ? TAB_COLUMNS : 1;
    }
    return columns;
}

static bool skip_quote_mark(struct span *line) {
    struct span rest = *line;

    margin_unindent(&rest, 3);
    if (!span_skip(&rest, ">") || span_starts(rest, "=")) {
        return false;
    }
    span_skip(&rest, " ");
    *line = rest;
    return true;
}

static bool skip_indent(const struct margin_level *item, struct span *line) {
    struct span rest = *line;

    if (margin_unindent(&rest, item->indent) < item->least_indent && rest.len > 0) {
        return false;
    }
    *line = rest;
    return true;
}

size_t margin_match(const struct margin *margin, struct span *line) {
    size_t depth = 0;

    while (depth < margin->depth &&
           (margin->levels[depth].is_quote ? skip_quote_mark(line)
                                           : skip_indent(&margin->levels[depth], line))) {
        depth++;
    }
    return depth;
}

static const char *bullet_for(const struct margin *margin) {
    size_t lists = 0;

    for (size_t i = 0; i < margin->depth; i++) {
        lists += !margin->levels[i].is_quote;
    }
    return lists % 2 ? "◦" : "•";
}

static bool read_item(const struct margin *margin, struct span *line, struct margin_level *item) {
    struct span rest = *line;
    size_t indent = margin_unindent(&rest, SIZE_MAX), digits = run_of(rest, "0123456789");

    if (digits > DIGITS_MAX || !is_one_of(digits ? ".)" : "-*+", byte_at(rest, digits))) {
        return false;
    }
    struct span mark = span_shift(&rest, digits + 1);
    size_t spaces = margin_unindent(&rest, 4);
    if (spaces == 0) {
        return false;
    }
    bool is_done = span_skip(&rest, "[x] ") || span_skip(&rest, "[X] ");
    const char *box = is_done ? "[✓] " : span_skip(&rest, "[ ] ") ? "[ ] " : "";
    struct span shown = digits ? mark : span_of(*box ? "" : bullet_for(margin));

    /* Models indent by two under a number as well, where CommonMark asks for three. */
    *item = (struct margin_level){.least_indent = indent + 2,
                                  .indent = indent + mark.len + spaces,
                                  .marker_ink = is_done ? INK_GOOD : INK_ACCENT};
    snprintf(item->marker, sizeof item->marker, "%.*s%s%s", SPAN_ARG(shown), shown.len ? " " : "",
             box);
    *line = rest;
    return true;
}

bool margin_open(struct margin *margin, struct span *line) {
    struct margin_level level = {.is_quote = true, .marker = BAR, .marker_ink = INK_DIM};

    if (margin->depth == MARGIN_LEVELS_MAX ||
        !(skip_quote_mark(line) || read_item(margin, line, &level))) {
        return false;
    }
    margin->levels[margin->depth++] = level;
    return true;
}

static size_t level_width(const struct margin_level *level) {
    return width_of(span_of(level->marker));
}

/* How many levels fit, and in how many columns. */
static size_t count_fitting(const struct margin *margin, const struct rows *rows, size_t *width) {
    size_t count = 0;

    *width = 0;
    while (count < margin->depth &&
           *width + level_width(&margin->levels[count]) <= rows->columns / 2) {
        *width += level_width(&margin->levels[count++]);
    }
    return count;
}

size_t margin_room(const struct margin *margin, const struct rows *rows) {
    size_t width;

    count_fitting(margin, rows, &width);
    return rows->columns - width;
}

void margin_spill(struct margin *margin, const struct rows *rows, struct inked *text) {
    for (size_t i = count_fitting(margin, rows, &(size_t){0}); i < margin->depth; i++) {
        struct margin_level *level = &margin->levels[i];
        if (!level->is_told) {
            inked_add(text, margin->ink | level->marker_ink, span_of(level->marker));
            level->is_told = true;
        }
    }
}

void margin_draw(struct margin *margin, struct rows *rows) {
    size_t count = count_fitting(margin, rows, &(size_t){0});

    for (struct margin_level *level = margin->levels; level < margin->levels + count; level++) {
        if (level->is_quote || !level->is_told) {
            rows_add(rows, margin->ink | level->marker_ink, span_of(level->marker));
        } else {
            rows_pad(rows, rows->width + level_width(level));
        }
        level->is_told = true;
    }
}

void margin_draw_gap(const struct margin *margin, size_t depth, struct rows *rows) {
    struct margin quotes = *margin;

    for (quotes.depth = depth; quotes.depth > 0 && !quotes.levels[quotes.depth - 1].is_quote;) {
        quotes.depth--;
    }
    margin_draw(&quotes, rows);
    rows_end(rows);
}
