/*
 * What a line is gets decided at its end, or when it reaches a set length: never at a place that
 * depends on how the text was split. A line of the model's is a line on the screen, as in a chat.
 */
#include "front/tui/markdown.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "front/tui/linebreak.h"
#include "front/tui/markdown_private.h"

#define HEAD_BYTES 128           /* enough to tell prose, which then flows as it comes */
#define TABLE_LINE_MAX (8 * KIB) /* a longer one is prose */
#define CODE_LINE_MAX (64 * KIB) /* a longer one goes on in the next row */
#define RULE_COLUMNS_MAX 80
#define CODE_INDENT 4

struct fence {
    char mark[2]; /* "`" or "~"; empty outside a block of code */
    size_t len, indent;
    struct highlighter highlighter;
    bool is_mid_line;
};

/* The line of prose that is being broken into rows. */
struct flow {
    bool is_on, has_rows;
    size_t indent;
    struct phrasing phrasing;
    struct inked text;
};

struct markdown {
    struct buf line; /* what has not been read of the current one */
    struct margin margin;
    struct fence fence;
    struct flow flow;
    struct table table;
    bool has_begun;
    bool wants_gap;   /* empty lines are drawn as one, and only between others */
    bool is_in_prose; /* so an indented line is no code */
};

static struct markdown afresh(unsigned ink) {
    return (struct markdown){.line = ROWS_BUF_INIT,
                             .margin.ink = ink,
                             .flow.text = INKED_INIT,
                             .table = {.head = ROWS_BUF_INIT, .body = ROWS_BUF_INIT}};
}

static void reset(struct markdown *markdown) {
    buf_drop(&markdown->line);
    inked_drop(&markdown->flow.text);
    buf_drop(&markdown->table.head);
    buf_drop(&markdown->table.body);
    *markdown = afresh(markdown->margin.ink);
}

struct markdown *markdown_new(unsigned ink) {
    struct markdown *markdown = xcalloc(1, sizeof *markdown);

    *markdown = afresh(ink);
    return markdown;
}

void markdown_drop(struct markdown **markdown) {
    if (*markdown) {
        reset(*markdown);
        free(mem_take(markdown));
    }
}

/* The columns for the flow's own text. */
static size_t flow_room(const struct markdown *markdown, const struct rows *rows) {
    size_t room = margin_room(&markdown->margin, rows);

    return room - MIN(markdown->flow.indent, room / 2);
}

static void flow_on(struct markdown *markdown, struct span *line, bool is_whole,
                    struct rows *rows) {
    struct flow *flow = &markdown->flow;
    size_t room = flow_room(markdown, rows);

    phrasing_read(&flow->phrasing, line, is_whole, &flow->text);
    if (flow->has_rows) {
        inked_skip_spaces(&flow->text);
    }
    while (is_whole ? flow->text.text.len > 0 || !flow->has_rows
                    : linebreak_is_settled(buf_span(&flow->text.text), room)) {
        margin_draw(&markdown->margin, rows);
        rows_pad(rows, rows->columns - room);
        inked_move(&flow->text, room, rows);
        rows_end(rows);
        flow->has_rows = true;
    }
    flow->is_on = !is_whole;
}

static void flow_start(struct markdown *markdown, unsigned ink, struct span *line, bool is_whole,
                       struct rows *rows) {
    struct flow *flow = &markdown->flow;

    flow->has_rows = false;
    flow->indent = margin_unindent(line, SIZE_MAX);
    flow->phrasing = (struct phrasing){markdown->margin.ink | ink, !rows->has_colours};
    margin_spill(&markdown->margin, rows, &flow->text);
    flow_on(markdown, line, is_whole, rows);
}

static void end_table(struct markdown *markdown, struct rows *rows) {
    struct span head = buf_span(&markdown->table.head);

    if (markdown->table.count > 0) {
        table_draw(&markdown->table, &markdown->margin, rows);
    } else if (head.len > 0) {
        flow_start(markdown, INK_PLAIN, &head, true, rows);
    }
    buf_clear(&markdown->table.head);
    markdown->table.count = 0;
}

static void end_fence(struct markdown *markdown, struct rows *rows) {
    if (*markdown->fence.mark) {
        rows_add_fitted(rows, INK_DIM, span_of("╰─"));
        rows_end(rows);
        markdown->fence = (struct fence){0};
    }
}

static bool is_fence(struct span line) {
    line = span_trim(line);
    size_t ticks = run_of(line, "`");

    return ticks >= 3 ? !memchr(line.ptr + ticks, '`', line.len - ticks) : run_of(line, "~") >= 3;
}

/* Code stands at the left edge even in a list, so that it copies as it was meant. */
static void begin_fence(struct markdown *markdown, struct span line, struct rows *rows) {
    struct fence *fence = &markdown->fence;

    fence->indent = margin_unindent(&line, SIZE_MAX);
    line = span_trim(line);
    *fence->mark = *line.ptr;
    fence->len = run_of(line, fence->mark);
    struct span info = span_trim(span_after(line, fence->len));
    fence->highlighter = highlighter_for(info);
    rows_add_fitted(rows, INK_DIM, span_of(info.len > 0 ? "╭─ " : "╭─"));
    rows_add_wrapped(rows, INK_DIM, info, rows->width);
}

static bool closes_fence(const struct fence *fence, struct span line) {
    size_t indent = margin_unindent(&line, SIZE_MAX), len = run_of(line, fence->mark);

    return indent < fence->indent + CODE_INDENT && len >= fence->len && len == span_trim(line).len;
}

/* False if the line has left the quote that the code was in. It may leave a list item: models often
 * fail to indent. */
static bool take_code(struct markdown *markdown, struct span line, bool is_whole,
                      struct rows *rows) {
    struct fence *fence = &markdown->fence;

    if (!fence->is_mid_line) {
        size_t depth = margin_match(&markdown->margin, &line);
        if (depth < markdown->margin.depth && markdown->margin.levels[depth].is_quote) {
            end_fence(markdown, rows);
            return false;
        }
        if (is_whole && closes_fence(fence, line)) {
            end_fence(markdown, rows);
            return true;
        }
        margin_unindent(&line, fence->indent);
    }
    highlighter_add(&fence->highlighter, markdown->margin.ink, line, rows);
    rows_end(rows);
    fence->is_mid_line = !is_whole;
    return true;
}

static bool is_rule(struct span line) {
    size_t marks = 0;

    line = span_trim(line);
    for (size_t i = 0; i < line.len; i++) {
        marks += line.ptr[i] == *line.ptr;
        if (line.ptr[i] != *line.ptr && line.ptr[i] != ' ') {
            return false;
        }
    }
    return marks >= 3 && is_one_of("-*_", *line.ptr);
}

static void draw_rule(struct markdown *markdown, struct rows *rows) {
    margin_draw(&markdown->margin, rows);
    while (rows->width < MIN(rows->columns, RULE_COLUMNS_MAX)) {
        rows_add(rows, INK_DIM, span_of("─"));
    }
    rows_end(rows);
}

/* INK_PLAIN if the line is no heading. */
static unsigned heading_ink(struct span line) {
    size_t level = run_of(line, "#");

    if (level == 0 || level > 6 || byte_at(line, level) != ' ' || span_trim(line).len == level) {
        return INK_PLAIN;
    }
    return INK_BOLD | (level <= 2 ? INK_ACCENT : 0) | (level == 1 ? INK_UNDERLINE : 0);
}

/* For what is left of a line inside its quotes and items. `is_opening` if one began on it. */
static void begin_leaf(struct markdown *markdown, struct span *line, bool is_whole, bool is_opening,
                       struct rows *rows) {
    unsigned heading = heading_ink(*line);

    markdown->is_in_prose = false;
    if (is_whole && is_fence(*line)) {
        if (is_opening) {
            flow_start(markdown, INK_PLAIN, &(struct span){"", 0}, true, rows);
        }
        begin_fence(markdown, *line, rows);
    } else if (is_whole && !is_opening && is_rule(*line)) {
        draw_rule(markdown, rows);
    } else if (heading) {
        if (rows->has_colours) {
            span_shift(line, run_of(*line, "#"));
            margin_unindent(line, SIZE_MAX);
        }
        flow_start(markdown, heading, line, is_whole, rows);
    } else if (is_whole && !is_opening && memchr(line->ptr, '|', line->len)) {
        markdown->is_in_prose = true;
        buf_add(&markdown->table.head, *line);
    } else {
        markdown->is_in_prose = true;
        flow_start(markdown, INK_PLAIN, line, is_whole, rows);
    }
}

static bool is_indented_code(const struct markdown *markdown, struct span line) {
    return !markdown->is_in_prose && markdown->margin.depth == 0 &&
           margin_unindent(&line, CODE_INDENT) >= CODE_INDENT && !is_fence(line);
}

/* Leaves in `line` what is still to be read of one that is not whole. */
static void begin_line(struct markdown *markdown, struct span *line, bool is_whole,
                       struct rows *rows) {
    struct margin *margin = &markdown->margin;
    size_t depth = margin_match(margin, line);

    if (markdown->table.head.len > 0 && is_whole && depth == margin->depth &&
        table_take(&markdown->table, *line, margin, rows)) {
        return;
    }
    end_table(markdown, rows);
    margin->depth = depth;
    if (is_whole && span_trim(*line).len == 0) {
        markdown->wants_gap = true;
        markdown->is_in_prose = false;
        return;
    }
    if (markdown->has_begun && (markdown->wants_gap || heading_ink(*line))) {
        margin_draw_gap(margin, depth, rows);
    }
    markdown->has_begun = true;
    markdown->wants_gap = false;
    if (is_whole && is_indented_code(markdown, *line)) {
        rows_add_code(rows, margin->ink, *line);
        rows_end(rows);
        return;
    }
    while (!is_rule(*line) && margin_open(margin, line)) {
    }
    begin_leaf(markdown, line, is_whole, margin->depth > depth, rows);
}

/* Reads what can be read of the current line. */
static void advance(struct markdown *markdown, bool is_whole, struct rows *rows) {
    struct span line = buf_span(&markdown->line);

    line.len -= span_ends(line, "\r") ? 1 : is_whole ? 0 : utf8_unfinished(line);
    size_t offered = line.len;
    if (markdown->flow.is_on) {
        flow_on(markdown, &line, is_whole, rows);
    } else if (*markdown->fence.mark && take_code(markdown, line, is_whole, rows)) {
        line.len = 0;
    } else {
        begin_line(markdown, &line, is_whole, rows);
    }
    buf_consume(&markdown->line, is_whole ? markdown->line.len : offered - line.len);
}

/* The length at which the current line is looked at, if it has not ended by then. */
static size_t next_look(const struct markdown *markdown) {
    return markdown->flow.is_on              ? markdown->line.len + KIB
           : *markdown->fence.mark           ? CODE_LINE_MAX
           : markdown->line.len < HEAD_BYTES ? HEAD_BYTES
                                             : TABLE_LINE_MAX;
}

static bool is_wanted_whole(const struct markdown *markdown) {
    struct span head = buf_span(&markdown->line);

    return head.len == HEAD_BYTES &&
           (markdown->table.count > 0 || is_fence(head) ||
            byte_at(head, run_of(head, " >")) == '|' || is_indented_code(markdown, head));
}

void markdown_feed(struct markdown *markdown, struct span text, struct rows *finished) {
    while (text.len > 0) {
        size_t look = next_look(markdown);
        struct span piece = span_head(text, look - markdown->line.len);
        const char *newline = memchr(piece.ptr, '\n', piece.len);

        buf_add(&markdown->line,
                span_shift(&text, newline ? (size_t)(newline - piece.ptr) : piece.len));
        if (newline) {
            span_shift(&text, 1);
            advance(markdown, true, finished);
        } else if (markdown->flow.is_on ||
                   (markdown->line.len == look && !is_wanted_whole(markdown))) {
            advance(markdown, false, finished);
        }
    }
}

void markdown_finish(struct markdown *markdown, struct rows *finished) {
    if (markdown->line.len > 0 || markdown->flow.is_on) {
        advance(markdown, true, finished);
    }
    end_table(markdown, finished);
    end_fence(markdown, finished);
    reset(markdown);
}

static void unshare_buf(struct buf *buf) {
    struct span bytes = buf_span(buf);

    *buf = ROWS_BUF_INIT;
    buf_add(buf, bytes);
}

void markdown_preview(const struct markdown *markdown, struct rows *passing) {
    struct markdown copy = *markdown;

    unshare_buf(&copy.line);
    unshare_buf(&copy.flow.text.text);
    unshare_buf(&copy.flow.text.inks);
    unshare_buf(&copy.table.head);
    unshare_buf(&copy.table.body);
    buf_truncate(&copy.line, copy.line.len - utf8_unfinished(buf_span(&copy.line)));

    /* Marks alone are seldom what they seem: the start of a fence, an item or a row of dashes. */
    if (!copy.flow.is_on && run_of(buf_span(&copy.line), " `~#*-|:") == copy.line.len) {
        buf_clear(&copy.line);
    }
    markdown_finish(&copy, passing);
}
