/* Where the editor's text lies on the screen. */
#include "base/text.h"
#include "core/mem.h"
#include "front/tui/editor_private.h"
#include "front/tui/width.h"

#define MENU_ROWS_MAX 8
#define ROOM_MIN 4 /* with less, the prompt is left out */
#define SHOWN_MAX (2 * (size_t)WIDTH_CLUSTER_BYTES)

struct spot {
    size_t at; /* in the text */
    size_t row, column;
};

/* A spot for each cell, and one for the end of the text. */
struct layout {
    struct spot *spots;
    size_t count;
    struct spot caret;
};

static void layout_drop(struct layout *layout) {
    free(layout->spots);
}

/* How a cell looks, in no more than the editor's room. It may lie in `scratch`. */
static struct span show_cell(const struct editor *editor, struct span cell, struct buf *scratch) {
    const struct fold *fold = typed_fold(&editor->typed, cell);

    if (cell.len == 0 || *cell.ptr == '\n') {
        return span_of("");
    }
    if (cell.len == 1 && *cell.ptr >= ' ' && *cell.ptr <= '~') {
        return cell;
    }
    buf_clear(scratch);
    if (fold && fold->lines > 1) {
        buf_printf(scratch, "[pasted %zu lines]", fold->lines);
    } else if (fold) {
        buf_printf(scratch, "[pasted %s]", TEXT_SIZE(fold->len));
    } else {
        rows_spell(scratch, cell, 0);
    }
    if (width_of(buf_span(scratch)) == 0) {
        buf_clear(scratch);
        buf_printf(scratch, "◌%.*s", SPAN_ARG(cell)); /* or it could not be seen to be deleted */
    }
    return width_head(buf_span(scratch), editor->room);
}

/* Moves the spots from `first` on to the start of the next row. */
static void wrap(struct layout *layout, size_t first) {
    size_t shift = layout->spots[first].column;

    for (size_t i = first; i < layout->count; i++) {
        layout->spots[i].row++;
        layout->spots[i].column -= shift;
    }
}

/* Rows break behind a space or a wide character if they can. The end of a line takes a column, for
 * the caret to stand in. */
static struct layout lay_out(const struct editor *editor) {
    const struct typed *typed = &editor->typed;
    SCOPED(buf) struct buf scratch = BUF_INIT(SHOWN_MAX);
    struct layout layout = {xreallocarray(NULL, typed->text.len + 1, sizeof *layout.spots)};
    size_t word = 0, caret = 0;

    for (struct spot next = {0};;) {
        struct span cell = typed_cell(typed, next.at);
        size_t width = MAX(width_of(show_cell(editor, cell, &scratch)), 1);
        size_t index = layout.count++;
        struct spot *spot = &layout.spots[index];

        *spot = next;
        caret = next.at == typed->caret ? index : caret;
        word = width > 1 ? index : word;
        while (spot->column + width > editor->room) {
            word = layout.spots[word].column > 0 ? word : index;
            wrap(&layout, word);
        }
        if (cell.len == 0) {
            layout.caret = layout.spots[caret];
            return layout;
        }
        next = *cell.ptr == '\n'
                   ? (struct spot){spot->at + 1, spot->row + 1, 0}
                   : (struct spot){spot->at + cell.len, spot->row, spot->column + width};
        word = width > 1 || *cell.ptr == ' ' || *cell.ptr == '\n' ? index + 1 : word;
    }
}

bool editor_climb(struct editor *editor, bool is_up) {
    SCOPED(layout) struct layout layout = lay_out(editor);
    size_t row = is_up ? layout.caret.row - 1 : layout.caret.row + 1;

    if (row > layout.spots[layout.count - 1].row) {
        return false;
    }
    editor->goal = editor->last == STROKE_CLIMB ? editor->goal : layout.caret.column;
    editor->stroke = STROKE_CLIMB;
    for (const struct spot *spot = layout.spots; spot < layout.spots + layout.count; spot++) {
        if (spot->row == row && spot->column <= editor->goal) {
            editor->typed.caret = spot->at;
        }
    }
    return true;
}

static unsigned ink_of(const struct editor *editor, size_t at, struct span cell,
                       struct span shown) {
    if (at >= editor->search.from && at < editor->search.to) {
        return INK_REVERSE;
    }
    return span_equal(cell, shown) ? INK_PLAIN : INK_CODE;
}

/* Scrolls as little as it takes to show the caret in `count` of the `total` rows. */
static void scroll(struct editor *editor, size_t caret_row, size_t count, size_t total) {
    size_t top = MIN(editor->top_row, MIN(caret_row, total - count));

    editor->top_row = caret_row >= top + count ? caret_row + 1 - count : top;
}

/* The margin holds the prompt, or says that there are more rows that way. */
static void draw_margin(const char *prompt, size_t indent, const char *arrow, struct rows *rows) {
    if (indent > 0 && arrow) {
        rows_add(rows, INK_DIM, span_of(arrow));
    } else if (indent > 0) {
        rows_add(rows, INK_ACCENT | INK_BOLD, span_of(prompt));
    }
    rows_pad(rows, indent);
}

static void draw_text(const struct editor *editor, const struct layout *layout, const char *prompt,
                      size_t count, struct rows *rows) {
    SCOPED(buf) struct buf scratch = BUF_INIT(SHOWN_MAX);
    const struct spot *spot = layout->spots, *end = spot + layout->count;
    size_t top = editor->top_row, bottom = top + count - 1;

    while (spot->row < top) {
        spot++;
    }
    for (size_t row = top; row <= bottom; row++) {
        const char *arrow = row == top && row > 0                           ? "↑"
                            : row == bottom && row > 0 && row < end[-1].row ? "↓"
                                                                            : NULL;
        draw_margin(row == 0 ? prompt : "", rows->columns - editor->room, arrow, rows);
        for (; spot < end && spot->row == row; spot++) {
            struct span cell = typed_cell(&editor->typed, spot->at);
            struct span shown = show_cell(editor, cell, &scratch);
            rows_add(rows, ink_of(editor, spot->at, cell, shown), shown);
        }
        rows_end(rows);
    }
}

struct caret editor_draw(struct editor *editor, const char *prompt, const char *placeholder,
                         size_t rows_max, struct rows *passing) {
    size_t indent = width_of(span_of(prompt)), first = passing->count;

    indent = indent + ROOM_MIN <= passing->columns ? indent : 0;
    editor->room = passing->columns - indent;
    if (rows_max == 0) {
        return (struct caret){first, 0};
    }
    SCOPED(layout) struct layout layout = lay_out(editor);
    size_t total = layout.spots[layout.count - 1].row + 1;
    size_t below = editor->search.is_open ? 1 : editor_menu_count(editor);
    below = MIN(MIN(below, MENU_ROWS_MAX), rows_max - 1);
    size_t count = MIN(total, rows_max - below);

    scroll(editor, layout.caret.row, count, total);
    if (editor_is_empty(editor) && placeholder && !editor->search.is_open) {
        draw_margin(prompt, indent, NULL, passing);
        rows_add_fitted(passing, INK_DIM, span_of(placeholder));
        rows_end(passing);
    } else {
        draw_text(editor, &layout, prompt, count, passing);
    }
    if (editor->search.is_open && below > 0) {
        rows_pad(passing, indent);
        return (struct caret){first + count, editor_search_draw(editor, passing)};
    }
    editor_menu_draw(editor, indent - MIN(indent, 2), below, passing);
    return (struct caret){first + layout.caret.row - editor->top_row, indent + layout.caret.column};
}
