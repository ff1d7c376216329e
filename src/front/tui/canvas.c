#include "front/tui/canvas.h"

#include "base/text.h"
#include "core/mem.h"
#include "front/tui/width.h"

#define BEGIN_FRAME "\033[?2026h\033[?25l"
#define END_FRAME "\033[?25h\033[?2026l"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"
#define ERASE_ROW "\033[K"

/* Erased from its very corner, a screen would be copied to tmux's scrollback first. */
#define ERASE_BELOW ERASE_ROW "\033[C\033[J\r"

void canvas_drop(struct canvas *canvas) {
    strv_drop(&canvas->shown);
    *canvas = (struct canvas){0};
}

static void move(struct buf *out, size_t count, char direction) {
    if (count > 0) {
        buf_printf(out, "\033[%zu%c", count, direction);
    }
}

/* How often a row has been broken, up to and including what stands at `column`. */
static size_t count_breaks(const char *row, size_t column, size_t columns) {
    SCOPED(buf) struct buf plain = ROWS_BUF_INIT;
    size_t breaks = 0, used = 0, passed = 0;

    text_add_plain(&plain, span_of(row));
    for (struct span rest = buf_span(&plain), cluster; rest.len > 0 && passed <= column;) {
        size_t width = width_next(&rest, &cluster);
        if (used + width > columns) {
            breaks++;
            used = 0;
        }
        used += width;
        passed += width;
    }
    return breaks;
}

static size_t lines_above_caret(const struct canvas *canvas, const struct frame_plan *plan) {
    size_t columns = plan->passing->columns, lines = canvas->caret.row;

    if (!plan->reflows || columns >= canvas->columns) {
        return lines;
    }
    for (size_t i = 0; i <= canvas->caret.row && i < canvas->shown.count; i++) {
        size_t last = i == canvas->caret.row ? canvas->caret.column : canvas->columns - 1;
        lines += count_breaks(canvas->shown.items[i], last, columns);
    }
    return lines;
}

/* GNU screen remembers that a line has wrapped until it is deleted. In a wider window it would join
 * the rows that are drawn there next, and the way up would end among the finished ones. */
static void forget_wraps(const struct canvas *canvas, const struct frame_plan *plan,
                         struct buf *out) {
    if (plan->reflows && plan->passing->columns < canvas->columns) {
        move(out, plan->height, 'M');
    }
}

static struct canvas crop(const struct frame_plan *plan) {
    const struct rows *passing = plan->passing;
    size_t first = MIN(passing->count - MIN(passing->count, plan->height), plan->caret.row);
    struct canvas next = {
        .caret = {plan->caret.row - first, MIN(plan->caret.column, passing->columns - 1)},
        .columns = passing->columns};
    struct span rest = buf_span(&passing->bytes), row;

    for (size_t i = 0; i < first + plan->height && span_split(&rest, '\n', &row); i++) {
        if (i >= first) {
            strv_push(&next.shown, xmemdup(row.ptr, row.len));
        }
    }
    return next;
}

static bool has_row(const struct canvas *canvas, size_t index, const char *row) {
    return index < canvas->shown.count && strcmp(canvas->shown.items[index], row) == 0;
}

static bool looks_the_same(const struct canvas *old, const struct canvas *next) {
    bool same = old->shown.count == next->shown.count && old->columns == next->columns &&
                old->caret.row == next->caret.row && old->caret.column == next->caret.column;

    for (size_t i = 0; same && i < next->shown.count; i++) {
        same = has_row(old, i, next->shown.items[i]);
    }
    return same;
}

/* Terminals disagree on the width of joined and of new emoji. Behind one, the caret gets to its
 * place by writing the row again up to there. */
static void move_along(struct buf *out, const char *row, size_t column) {
    struct span rest = span_of(row), cluster;
    bool is_doubtful = false;

    for (size_t passed = 0; rest.len > 0 && passed < column;) {
        if (*rest.ptr == '\033') {
            span_split(&rest, 'm', &cluster);
        } else {
            passed += width_next(&rest, &cluster);
            is_doubtful |= cluster.len > 3;
        }
    }
    if (is_doubtful) {
        buf_printf(out, "%.*s%s", (int)(strlen(row) - rest.len), row,
                   strchr(row, '\033') ? "\033[0m" : "");
    } else {
        move(out, column, 'C');
    }
}

/* With wrapping off, a row takes one line even where the terminal finds it wider than we do. */
static void draw_changes(const struct canvas *old, const struct canvas *next, struct buf *out) {
    size_t count = next->shown.count;

    buf_add_text(out, WRAP_OFF);
    for (size_t i = 0; i < count; i++) {
        bool uncovers = i + 1 == count && old->shown.count > count;
        buf_add_text(out, i > 0 ? "\n" : "");
        if (uncovers || !has_row(old, i, next->shown.items[i])) {
            buf_add_text(out, uncovers ? ERASE_BELOW : ERASE_ROW);
            buf_add_text(out, next->shown.items[i]);
        }
    }
    buf_add_text(out, "\r");
    move(out, count - MIN(count, next->caret.row + 1), 'A');
    move_along(out, next->caret.row < count ? next->shown.items[next->caret.row] : "",
               next->caret.column);
    buf_add_text(out, WRAP_ON);
}

void canvas_paint(struct canvas *canvas, const struct frame_plan *plan, struct buf *out) {
    struct canvas next = crop(plan);

    if (plan->finished->count > 0 || !looks_the_same(canvas, &next)) {
        buf_add_text(out, BEGIN_FRAME "\r");
        move(out, lines_above_caret(canvas, plan), 'A');
        if (plan->finished->count > 0 || next.columns != canvas->columns || next.shown.count == 0) {
            buf_add_text(out, ERASE_BELOW);
            forget_wraps(canvas, plan, out);
            buf_add(out, buf_span(&plan->finished->bytes));
            canvas_drop(canvas);
        }
        draw_changes(canvas, &next, out);
        buf_add_text(out, END_FRAME);
    }
    canvas_drop(canvas);
    *canvas = next;
}
