/*
 * terminal.c - what goes to a terminal, what comes from one, and what a program wrote to one.
 */
#include "fuzz.h"

#include "base/screen.h"
#include "core/utf8.h"
#include "front/tui/keys.h"
#include "front/tui/markdown.h"

#define KEYS_FED_MAX (64 * KIB)
#define EMPTY_PASTE "\033[200~\033[201~"

/* The only escapes are our own colours, and none outlasts its row. */
static void check_row(struct span row, bool has_colours) {
    struct span codes = span_of(""), text;

    for (const char *escape; (escape = memchr(row.ptr, '\033', row.len));) {
        text = span_shift(&row, (size_t)(escape - row.ptr));
        CHECK(is_harmless(text) && has_colours);
        CHECK(span_skip(&row, "\033[0") && span_split(&row, 'm', &codes));
        CHECK(strspn(codes.ptr, "0123456789;") == codes.len);
    }
    CHECK(is_harmless(row) && codes.len == 0);
}

static void check_rows(const struct rows *rows) {
    struct span rest = buf_span(&rows->bytes), row;
    size_t count = 0;

    CHECK(rest.len == 0 || span_ends(rest, "\n"));
    for (; span_split(&rest, '\n', &row); count++) {
        check_row(row, rows->has_colours);
    }
    CHECK(count == rows->count);
}

static void play_markdown(struct pieces *pieces, struct buf *story) {
    uint32_t terminal = take_number(&pieces->rest, 1);
    SCOPED(markdown) struct markdown *markdown = markdown_new(INK_PLAIN);
    SCOPED(rows) struct rows finished = rows_new(terminal & 0x7f, terminal & 1);
    SCOPED(rows) struct rows passing = rows_new(terminal & 0x7f, terminal & 1);
    size_t count = 0;

    finished.keeps_tabs = true;
    for (struct span piece; pieces_next(pieces, &piece);) {
        markdown_feed(markdown, piece, &finished);
        if (count++ % 16 == 0) {
            rows_clear(&passing);
            markdown_preview(markdown, &passing);
            check_rows(&passing);
        }
    }
    markdown_finish(markdown, &finished);
    check_rows(&finished);
    buf_add(story, buf_span(&finished.bytes));
}

/* The first byte is the number of columns. If it is odd, there are colours. */
void fuzz_markdown(struct span input) {
    check_any_split(input, play_markdown);
}

static void take_keys(struct keys *keys, bool is_overdue, struct buf *story) {
    for (struct key key; keys_next(keys, is_overdue, &key);) {
        uint32_t c = 0;
        CHECK(key.kind <= KEY_END && key.modifiers <= (KEY_SHIFT | KEY_ALT | KEY_CTRL));
        if (key.kind == KEY_TEXT) {
            CHECK(utf8_decode(key.text, &c) == key.text.len && c >= ' ' && c != 0x7f);
        } else if (key.kind == KEY_PASTE) {
            CHECK(utf8_valid(key.text) && !memchr(key.text.ptr, '\r', key.text.len));
        }
        buf_printf(story, "%d %u %.*s\n", key.kind, key.modifiers, SPAN_ARG(key.text));
    }
}

static void play_keys(struct pieces *pieces, bool has_brackets, struct buf *story) {
    SCOPED(keys) struct keys *keys = keys_new();

    keys_feed(keys, span_of(has_brackets ? EMPTY_PASTE : ""));
    take_keys(keys, false, story);
    for (struct span piece; pieces_next(pieces, &piece);) {
        keys_feed(keys, piece);
        take_keys(keys, !has_brackets && pieces->state >> 62 == 0, story);
    }
    take_keys(keys, true, story);
    CHECK(!keys_are_undecided(keys)); /* or the UI would wake for ever */
}

static void play_with_brackets(struct pieces *pieces, struct buf *story) {
    play_keys(pieces, true, story);
}

/* Here the split and the pauses matter, so the story is not compared. */
static void play_without_brackets(struct pieces *pieces, struct buf *story) {
    play_keys(pieces, false, story);
    buf_clear(story);
}

void fuzz_keys(struct span input) {
    check_any_split(span_head(input, KEYS_FED_MAX), play_with_brackets);
    check_any_split(span_head(input, KEYS_FED_MAX), play_without_brackets);
}

static void on_text(void *story, struct span text) {
    CHECK(utf8_valid(text) && !memchr(text.ptr, '\033', text.len));
    buf_add(story, text);
}

static void play_screen(struct pieces *pieces, struct buf *story) {
    struct screen screen = {on_text, story};

    for (struct span piece; pieces_next(pieces, &piece);) {
        screen_write(&screen, piece);
        CHECK(screen.length <= SCREEN_CELLS && screen.cursor <= SCREEN_CELLS);
    }
    buf_printf(story, "%d", screen_shows_prompt(&screen));
    screen_flush(&screen);
}

void fuzz_screen(struct span input) {
    check_any_split(input, play_screen);
}
