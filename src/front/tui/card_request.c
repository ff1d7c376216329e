/*
 * A call that waits for approval. Every row of it is indented behind a name, a bar or a sign, so
 * none can pass for our own question. Nothing is folded, and nothing in it is invisible.
 */
#include "base/json.h"
#include "core/utf8.h"
#include "front/gist.h"
#include "front/tui/card.h"
#include "front/tui/hunks.h"
#include "front/tui/width.h"

#define LONG_ROWS 20

static bool is_invisible(uint32_t c) {
    return c == 0xad || c == 0x34f || c == 0x61c || c == 0x180e || (c >= 0x200b && c <= 0x200f) ||
           c == 0x2028 || c == 0x2029 || (c >= 0x2060 && c <= 0x206f) || c == 0xfeff ||
           (c >= 0xe0000 && c <= 0xe0fff);
}

/* A string as it is, and any other value as JSON. */
static struct buf reveal(const json_t *value) {
    SCOPED(buf) struct buf json = ROWS_BUF_INIT;
    struct buf out = ROWS_BUF_INIT;
    struct span text = {json_string_value(value), json_string_length(value)};

    if (!json_is_string(value)) {
        json_write(&json, value);
        text = buf_span(&json);
    }
    while (text.len > 0) {
        uint32_t c = 0;
        size_t len = utf8_decode(text, &c);
        struct span character = span_shift(&text, MAX(len, 1));
        if (is_invisible(c)) {
            buf_printf(&out, "<U+%04X>", c);
        } else {
            buf_add(&out, character);
        }
    }
    return out;
}

/* Goes on from what the row has, and ends it. A break keeps every space. */
static void draw_line(struct rows *rows, unsigned ink, struct span line) {
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;

    rows_spell(&spelled, line, 0);
    line = buf_span(&spelled);
    do {
        struct span fitting = width_head(line, rows_room(rows));
        const char *space = fitting.len < line.len ? memrchr(line.ptr, ' ', fitting.len) : NULL;
        if (space && (size_t)(space - line.ptr) > fitting.len / 2) {
            rows_add(rows, ink, span_shift(&line, (size_t)(space - line.ptr) + 1));
        } else {
            rows_add_part(rows, ink, &line);
        }
        rows_end(rows);
        rows_add(rows, INK_DIM, span_of(line.len > 0 ? "  " HUNKS_GOES_ON : ""));
    } while (line.len > 0);
}

static void draw_block(struct rows *rows, struct span text) {
    struct span line;

    while (span_split(&text, '\n', &line)) {
        rows_add(rows, INK_DIM, span_of("  │ "));
        draw_line(rows, INK_PLAIN, line);
    }
}

static void draw_argument(struct rows *rows, const char *name, const json_t *value) {
    SCOPED(json) json_t *key = json_text_of(name);
    SCOPED(buf) struct buf label = reveal(key);
    SCOPED(buf) struct buf text = reveal(value);
    SCOPED(buf) struct buf scratch = ROWS_BUF_INIT;

    buf_add_text(&label, text.len > 0 ? ": " : ": (empty)");
    size_t column = rows_spell(&scratch, buf_span(&label), 2);
    bool is_short = !memchr(buf_text(&text), '\n', text.len) &&
                    rows_spell(&scratch, buf_span(&text), column) <= rows->columns;

    rows_pad(rows, 2);
    if (is_short) {
        rows_add(rows, INK_DIM, buf_span(&label));
        rows_add(rows, INK_PLAIN, buf_span(&text));
        rows_end(rows);
    } else {
        draw_line(rows, INK_DIM, span_trim(buf_span(&label)));
        draw_block(rows, buf_span(&text));
    }
}

/* Moves a string out of `arguments`, if `is_wanted` and it has one. */
static struct buf take_text(json_t *arguments, const char *name, bool is_wanted) {
    const json_t *value = json_object_get(arguments, name);

    if (!is_wanted || json_string_length(value) == 0) {
        return ROWS_BUF_INIT;
    }
    struct buf text = reveal(value);
    json_object_del(arguments, name);
    return text;
}

void card_draw_request(const struct tool_call *call, struct rows *finished) {
    SCOPED(gist) struct gist gist = gist_of(call);
    SCOPED(json) json_t *rest = json_copy(call->arguments);
    bool is_edit = strcmp(call->name, "edit_file") == 0;
    SCOPED(buf) struct buf command = take_text(rest, "command", strcmp(call->name, "bash") == 0);
    SCOPED(buf) struct buf whole = take_text(rest, "content", gist.kind == GIST_EDIT && !is_edit);
    SCOPED(buf) struct buf before = take_text(rest, "old_string", is_edit);
    SCOPED(buf) struct buf after = take_text(rest, "new_string", is_edit);
    size_t first_row = finished->count;
    const char *name;
    json_t *value;

    rows_add(finished, INK_WARNING | INK_BOLD, span_of("? "));
    draw_line(finished, INK_BOLD, span_of(gist.verb));
    draw_block(finished, buf_span(&command));
    json_object_foreach(rest, name, value) {
        draw_argument(finished, name, value);
    }
    hunks_draw_change(span_of(""), buf_span(&whole), SIZE_MAX, finished);
    hunks_draw_excerpt(buf_span(&before), buf_span(&after), finished);

    /* Its start may have left the screen. */
    size_t count = finished->count - first_row;
    if (count > LONG_ROWS) {
        char remark[64];
        snprintf(remark, sizeof remark, "this call starts %zu rows up", count);
        rows_add(finished, INK_DIM, span_of("  └ "));
        rows_add_wrapped(finished, INK_WARNING, span_of(remark), 4);
    }
}
