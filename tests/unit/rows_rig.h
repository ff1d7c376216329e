/*
 * rows_rig.h - rows as a test reads them, and text at random.
 */
#pragma once

#include "core/utf8.h"
#include "front/tui/rows.h"
#include "front/tui/width.h"
#include "unit.h"

/* Adds the rows to `out` with each colour sequence as "{1;35}", or left out. Fails on any other
 * control character, on a colour that outlasts its row and on a width that is wrongly told. */
static inline void read_rows(const struct rows *rows, bool shows_inks, struct buf *out) {
    SCOPED(buf) struct buf plain = ROWS_BUF_INIT;
    struct span rest = buf_span(&rows->bytes), row, codes;
    size_t count = 0;

    assert_true(rest.len == 0 || span_ends(rest, "\n"));
    for (; span_split(&rest, '\n', &row); count++) {
        bool is_inked = false;
        buf_clear(&plain);
        while (row.len > 0) {
            uint32_t c = 0;
            if (rows->has_colours && span_skip(&row, "\033[0") && span_split(&row, 'm', &codes)) {
                assert_int_equal(strspn(codes.ptr, "0123456789;"), codes.len);
                is_inked = span_skip(&codes, ";");
                if (shows_inks) {
                    buf_printf(out, "{%.*s}", SPAN_ARG(codes));
                }
                continue;
            }
            struct span character = span_shift(&row, utf8_decode(row, &c));
            assert_true(c >= ' ' && (c < 0x7f || c > 0x9f) && c != 0x202e && c != 0x2066);
            buf_add(&plain, character);
            buf_add(out, character);
        }
        assert_false(is_inked);
        assert_true(count < rows->count);
        assert_true(width_of(buf_span(&plain)) == rows->widths[count] ||
                    strstr(buf_text(&plain), "\xef\xb8\x8f")); /* it may widen what came before */
        buf_add_char(out, '\n');
    }
    assert_int_equal(count, rows->count);
}

static inline void expect_rows(const char *name, const struct rows *rows, const char *want) {
    SCOPED(buf) struct buf got = ROWS_BUF_INIT;

    read_rows(rows, strchr(want, '{') != NULL && rows->has_colours, &got);
    expect_text(name, &got, want);
}

static inline void expect_fitting(struct span input, const struct rows *rows) {
    SCOPED(buf) struct buf got = ROWS_BUF_INIT;

    read_rows(rows, false, &got);
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->widths[i] > rows->columns) {
            fail_msg("row %zu is wider than %zu:\n%s\nfrom: %.*s", i, rows->columns, buf_text(&got),
                     SPAN_ARG(input));
        }
    }
}

static inline size_t random_below(unsigned *seed, size_t limit) {
    return (size_t)rand_r(seed) % limit;
}

#define HOSTILE_PIECES                                                                       \
    "\033[2J", "\033]52;c;eA==\a", "\xc2\x9b", "\xe2\x80\xae\xe2\x80\xac",                   \
        "\xe2\x81\xa6\xe2\x81\xa9", "\xff", "\xe4\xb8", "\r", "\r\n", "\n", "\b", "\t", " ", \
        "漢字", "。", "e\xcc\x81", "👩‍💻", "❤\xef\xb8\x8f"
