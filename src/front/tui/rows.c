#include "front/tui/rows.h"

#include "base/text.h"
#include "core/mem.h"
#include "front/tui/linebreak.h"
#include "front/tui/width.h"

#define TAB_COLUMNS 4
#define TERMINAL_TAB_COLUMNS 8
#define ELLIPSIS "…"

struct rows rows_new(size_t columns, bool has_colours) {
    return (struct rows){
        .columns = MAX(columns, 1), .has_colours = has_colours, .bytes = ROWS_BUF_INIT};
}

void rows_drop(struct rows *rows) {
    buf_drop(&rows->bytes);
    free(rows->widths);
    rows->bytes = ROWS_BUF_INIT;
    rows->widths = NULL;
    rows_clear(rows);
}

void rows_clear(struct rows *rows) {
    buf_clear(&rows->bytes);
    rows->count = rows->width = 0;
    rows->ink = INK_PLAIN;
}

static void add_spaces(struct buf *out, size_t count) {
    buf_printf(out, "%*s", (int)count, "");
}

size_t rows_spell(struct buf *out, struct span text, size_t column) {
    while (text.len > 0) {
        size_t start = out->len, len = 0;

        while (len < text.len && text.ptr[len] != '\t' && text.ptr[len] != '\n') {
            len++;
        }
        text_add_printable(out, span_shift(&text, len));
        column += width_of(span_after(buf_span(out), start));
        start = out->len;
        if (span_skip(&text, "\t")) {
            add_spaces(out, TAB_COLUMNS - column % TAB_COLUMNS);
        } else if (span_skip(&text, "\n")) {
            buf_add_text(out, "^J");
        }
        column += out->len - start;
    }
    return column;
}

static void set_ink(struct rows *rows, unsigned ink) {
    static const char *const colours[INK_COLOURS + 1] = {
        [INK_ACCENT] = ";35",  [INK_GOOD] = ";32", [INK_BAD] = ";31",
        [INK_WARNING] = ";33", [INK_CODE] = ";36",
    };
    static const char manners[] = "123497"; /* from INK_BOLD on */

    if (!rows->has_colours || ink == rows->ink) {
        return;
    }
    buf_add_text(&rows->bytes, "\033[0");
    for (size_t i = 0; manners[i]; i++) {
        if (ink & ((unsigned)INK_BOLD << i)) {
            buf_printf(&rows->bytes, ";%c", manners[i]);
        }
    }
    buf_printf(&rows->bytes, "%sm", colours[ink & INK_COLOURS] ? colours[ink & INK_COLOURS] : "");
    rows->ink = ink;
}

void rows_add(struct rows *rows, unsigned ink, struct span text) {
    if (text.len > 0) {
        set_ink(rows, ink);
        rows->width = rows_spell(&rows->bytes, text, rows->width);
    }
}

void rows_add_code(struct rows *rows, unsigned ink, struct span text) {
    for (const char *tab; text.len > 0 && (tab = memchr(text.ptr, '\t', text.len));) {
        rows_add(rows, ink, span_shift(&text, (size_t)(tab - text.ptr)));
        span_shift(&text, 1);
        size_t count = TERMINAL_TAB_COLUMNS - rows->width % TERMINAL_TAB_COLUMNS;

        /* A terminal's tab never wraps, so at the margin it would leave no gap. */
        if (rows->keeps_tabs && rows->width + count < rows->columns) {
            buf_add_char(&rows->bytes, '\t');
        } else {
            add_spaces(&rows->bytes, count);
        }
        rows->width += count;
    }
    rows_add(rows, ink, text);
}

void rows_printf(struct rows *rows, unsigned ink, const char *format, ...) {
    SCOPED(mem) char *text = NULL;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0) {
        abort();
    }
    rows_add(rows, ink, (struct span){text, (size_t)len});
}

void rows_pad(struct rows *rows, size_t column) {
    if (rows->width < column) {
        set_ink(rows, INK_PLAIN);
        add_spaces(&rows->bytes, column - rows->width);
        rows->width = column;
    }
}

size_t rows_room(const struct rows *rows) {
    return rows->columns - MIN(rows->width, rows->columns);
}

void rows_add_fitted(struct rows *rows, unsigned ink, struct span text) {
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;

    if (rows_spell(&spelled, text, rows->width) <= rows->columns) {
        rows_add(rows, ink, buf_span(&spelled));
    } else if (rows_room(rows) > 0) {
        rows_add(rows, ink, width_head(buf_span(&spelled), rows_room(rows) - 1));
        rows_add(rows, ink, span_of(ELLIPSIS));
    }
}

void rows_add_part(struct rows *rows, unsigned ink, struct span *spelled) {
    struct span part = span_shift(spelled, width_head(*spelled, rows_room(rows)).len);

    if (part.len == 0 && spelled->len > 0) {
        width_next(spelled, &part);
    }
    rows_add(rows, ink, part);
}

static void add_line(struct rows *rows, unsigned ink, struct span line, size_t indent) {
    struct span rest = line, word = span_head(line, 0);

    span_split(&rest, ' ', &word);
    size_t needed = width_of(word) <= rows->columns - indent ? width_of(word) : 0;
    if (line.len > 0 && rows->width > indent && rows_room(rows) < MAX(needed, 2)) {
        rows_end(rows);
        rows_pad(rows, indent);
    }
    while (line.len > 0) {
        rows_add(rows, ink, linebreak_next(&line, rows_room(rows)));
        if (line.len > 0) {
            rows_end(rows);
            rows_pad(rows, indent);
        }
    }
}

void rows_add_wrapped(struct rows *rows, unsigned ink, struct span text, size_t indent) {
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;
    struct span line;

    indent = MIN(indent, rows->columns / 2);
    while (span_split(&text, '\n', &line)) {
        buf_clear(&spelled);
        rows_spell(&spelled, span_head(line, line.len - span_ends(line, "\r")), 0);
        add_line(rows, ink, buf_span(&spelled), indent);
        if (text.len > 0) {
            rows_end(rows);
            rows_pad(rows, span_starts(text, "\n") ? 0 : indent);
        }
    }
    rows_end(rows);
}

void rows_end(struct rows *rows) {
    set_ink(rows, INK_PLAIN);
    buf_add_char(&rows->bytes, '\n');
    rows->widths = xgrow(rows->widths, rows->count, sizeof *rows->widths);
    rows->widths[rows->count++] = rows->width;
    rows->width = 0;
}
