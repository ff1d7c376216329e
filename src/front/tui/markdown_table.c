#include "front/tui/markdown_private.h"
#include "front/tui/width.h"

#define HELD_LINES_MAX 50
#define HELD_BYTES_MAX (16 * KIB)
#define SQUEEZED_MIN 9 /* a table whose columns would be narrower is shown as a list */
#define GUTTER 3

/* One line of the table. */
struct cells {
    struct inked items[TABLE_COLUMNS_MAX];
    size_t count;
};

static void cells_drop(struct cells *cells) {
    for (size_t i = 0; i < cells->count; i++) {
        inked_drop(&cells->items[i]);
    }
}

static struct span without_edges(struct span line) {
    line = span_trim(line);
    span_skip(&line, "|");
    line.len -= span_ends(line, "|") && !span_ends(line, "\\|");
    return line;
}

/* A bar in code divides nothing: models seldom escape it. */
static struct span next_cell(struct span *line) {
    size_t len = 0;

    while (len < line->len && line->ptr[len] != '|') {
        const char *at = line->ptr + len;
        const char *partner = *at == '`' ? memchr(at + 1, '`', line->len - len - 1) : NULL;
        len += partner ? (size_t)(partner - at) + 1 : *at == '\\' ? 2 : 1;
    }
    struct span cell = span_shift(line, len);
    span_skip(line, "|");
    return cell;
}

static void read_cell(struct span text, struct phrasing phrasing, struct inked *out) {
    SCOPED(buf) struct buf plain = ROWS_BUF_INIT;

    for (text = span_trim(text); text.len > 0;) {
        span_shift(&text, span_starts(text, "\\|"));
        buf_add(&plain, span_skip(&text, "<br>") ? span_of(" ") : span_shift(&text, 1));
    }
    text = span_trim(buf_span(&plain));
    phrasing_read(&phrasing, &text, true, out);
}

/* The last cell takes all that is left, so that a surplus is not lost. */
static struct cells read_cells(const struct table *table, struct span line, unsigned ink,
                               const struct rows *rows) {
    struct cells cells = {.count = table->count};

    line = without_edges(line);
    for (size_t i = 0; i < cells.count; i++) {
        cells.items[i] = INKED_INIT;
        read_cell(i + 1 < cells.count ? next_cell(&line) : line,
                  (struct phrasing){ink, !rows->has_colours}, &cells.items[i]);
    }
    return cells;
}

static bool read_dashes(struct table *table, struct span line) {
    struct span head = without_edges(buf_span(&table->head));
    size_t count = 0;

    for (line = without_edges(line); line.len > 0; count++) {
        struct span cell = span_trim(next_cell(&line));
        bool is_left = span_skip(&cell, ":"), is_right = span_ends(cell, ":");
        size_t dashes = run_of(cell, "-");
        if (count == TABLE_COLUMNS_MAX || dashes == 0 || dashes + is_right < cell.len) {
            return false;
        }
        table->columns[count] = (struct table_column){1, !is_right ? 0 : is_left ? 1 : 2};
        next_cell(&head);
    }
    table->count = head.len == 0 ? count : 0;
    table->is_begun = false;
    return table->count > 0;
}

static void measure(struct table *table, struct span lines, const struct rows *rows) {
    struct span line;

    while (span_split(&lines, '\n', &line)) {
        SCOPED(cells) struct cells cells = read_cells(table, line, INK_PLAIN, rows);
        for (size_t i = 0; i < cells.count; i++) {
            size_t width = width_of(buf_span(&cells.items[i].text));
            table->columns[i].width = MAX(table->columns[i].width, width);
        }
    }
}

/* The columns as they are drawn. */
struct grid {
    const struct table *table;
    size_t widths[TABLE_COLUMNS_MAX];
    bool is_squeezed, is_list;
    struct margin *margin;
    struct rows *rows;
};

/* Hands out the room a column at a time, so that only the widest go short. */
static void fit(struct grid *grid) {
    const struct table *table = grid->table;
    size_t room = margin_room(grid->margin, grid->rows), used = GUTTER * (table->count - 1);

    for (size_t before = SIZE_MAX; used != before;) {
        before = used;
        for (size_t i = 0; i < table->count && used < room; i++) {
            bool wants = grid->widths[i] < table->columns[i].width;
            grid->widths[i] += wants;
            used += wants;
        }
    }
    for (size_t i = 0; i < table->count; i++) {
        bool is_short = grid->widths[i] < table->columns[i].width;
        grid->is_squeezed |= is_short;
        grid->is_list |= is_short && grid->widths[i] < SQUEEZED_MIN;
    }
}

static void draw_rule(const struct grid *grid) {
    margin_draw(grid->margin, grid->rows);
    for (size_t i = 0; i < grid->table->count; i++) {
        rows_add(grid->rows, INK_DIM, span_of(i > 0 ? "─┼─" : ""));
        for (size_t j = 0; j < grid->widths[i]; j++) {
            rows_add(grid->rows, INK_DIM, span_of("─"));
        }
    }
    rows_end(grid->rows);
}

static void draw_cells(const struct grid *grid, struct span line, unsigned ink) {
    SCOPED(cells) struct cells cells = read_cells(grid->table, line, ink, grid->rows);
    struct rows *rows = grid->rows;

    for (bool has_more = true; has_more; rows_end(rows)) {
        has_more = false;
        margin_draw(grid->margin, rows);
        for (size_t i = 0, start = rows->width; i < cells.count; i++) {
            struct inked *cell = &cells.items[i];
            size_t width = grid->widths[i];
            size_t spare = width - MIN(width, width_of(inked_peek(cell, width)));
            if (cell->text.len > 0) {
                rows_pad(rows, start + spare * grid->table->columns[i].halves_before / 2);
                inked_move(cell, width, rows);
            }
            if (i + 1 < cells.count) {
                rows_pad(rows, start + width + 1);
                rows_add(rows, INK_DIM, span_of("│"));
            }
            start += width + GUTTER;
            has_more |= cell->text.len > 0;
        }
    }
}

/* "Name: value" for each cell. */
static void draw_entry(const struct grid *grid, struct span line) {
    struct span head = without_edges(buf_span(&grid->table->head));
    struct phrasing plain = {grid->margin->ink, !grid->rows->has_colours}, bold = plain;
    struct rows *rows = grid->rows;

    bold.ink |= INK_BOLD;
    line = without_edges(line);
    for (size_t i = 0; i < grid->table->count; i++) {
        SCOPED(inked) struct inked text = INKED_INIT;
        read_cell(next_cell(&head), bold, &text);
        inked_add(&text, plain.ink, span_of(text.text.len > 0 ? ": " : ""));
        read_cell(i + 1 < grid->table->count ? next_cell(&line) : line, plain, &text);
        for (size_t indent = 0; text.text.len > 0; indent = 2) {
            margin_draw(grid->margin, rows);
            rows_pad(rows, rows->width + MIN(indent, rows_room(rows) / 4));
            inked_move(&text, rows_room(rows), rows);
            rows_end(rows);
        }
    }
}

static void draw_line(const struct grid *grid, struct span line) {
    const struct table *table = grid->table;

    if (grid->is_list) {
        if (table->is_begun) {
            margin_draw_gap(grid->margin, grid->margin->depth, grid->rows);
        }
        draw_entry(grid, line);
        return;
    }
    if (!table->is_begun) {
        draw_cells(grid, buf_span(&table->head), grid->margin->ink | INK_BOLD);
    }
    if (!table->is_begun || grid->is_squeezed) {
        draw_rule(grid);
    }
    if (line.len > 0) {
        draw_cells(grid, line, grid->margin->ink);
    }
}

void table_draw(struct table *table, struct margin *margin, struct rows *rows) {
    struct grid grid = {.table = table, .margin = margin, .rows = rows};
    struct span lines = buf_span(&table->body), line = span_of("");

    measure(table, buf_span(&table->head), rows);
    measure(table, lines, rows);
    fit(&grid);
    while (span_split(&lines, '\n', &line) || !table->is_begun) {
        draw_line(&grid, line);
        table->is_begun = true;
    }
    buf_clear(&table->body);
    table->body_lines = 0;
}

bool table_take(struct table *table, struct span line, struct margin *margin, struct rows *rows) {
    if (!memchr(line.ptr, '|', line.len)) {
        return false;
    }
    if (table->count == 0) {
        return read_dashes(table, line);
    }
    buf_add(&table->body, line);
    buf_add_char(&table->body, '\n');
    if (++table->body_lines == HELD_LINES_MAX || table->body.len >= HELD_BYTES_MAX) {
        table_draw(table, margin, rows);
    }
    return true;
}
