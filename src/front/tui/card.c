#include "front/tui/card.h"

#include <inttypes.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "front/gist.h"
#include "front/tui/hunks.h"
#include "front/tui/linebreak.h"
#include "session/aside.h"

#define LIVE_LINES 5
#define LINE_BYTES_MAX (2 * KIB) /* more than a row can show */
#define HEADING_ROWS_MAX 4
#define FIRST_LINES 2
#define LAST_LINES 4
#define LAST_LINES_OF_FAILURE 9
#define CHANGE_ROWS_MAX 60
#define NEW_FILE_ROWS_MAX 16
#define LONG_MS 2000

#define BAR "  │ "
#define CORNER "  └ "

struct card {
    char *tool, *verb, *subject;
    enum gist_kind kind;
    bool is_users; /* who ran it to see its output, so that is not folded */

    /* The end of the output. Line `n`, from 0, is at n % COUNT(lines). */
    struct buf lines[LIVE_LINES + 1];
    uint64_t current;
    bool has_returned; /* so the next byte starts the current line over */
};

/* The tools whose result is worth only a count of its lines. */
static const struct counted {
    const char *tool, *one, *many;
} counted[] = {
    {"read_file", "line", "lines"}, {"skill", "line", "lines"},   {"list_dir", "entry", "entries"},
    {"glob", "file", "files"},      {"grep", "match", "matches"},
};

/* The caller frees it. */
static char *subject_of(const struct gist *gist, const json_t *arguments) {
    const char *glob = json_get_text(arguments, "glob");
    struct buf words = ROWS_BUF_INIT;

    if (gist->kind == GIST_SEARCH) {
        buf_add(&words, json_get_span(arguments, "pattern"));
        if (gist->path && strcmp(gist->path, ".") != 0) {
            buf_printf(&words, " in %s", gist->path);
        }
        if (*glob) {
            buf_printf(&words, " (%s)", glob);
        }
    } else if (gist->kind == GIST_OTHER && !*gist->subject && json_object_size(arguments) > 0) {
        json_write(&words, arguments);
    } else {
        buf_add_text(&words, gist->subject);
    }
    return buf_take(&words);
}

struct card *card_new(const struct tool_call *call) {
    SCOPED(gist) struct gist gist = gist_of(call);
    struct card *card = xcalloc(1, sizeof *card);

    *card = (struct card){xstrdup(call->name), xstrdup(gist.verb),
                          subject_of(&gist, call->arguments), gist.kind};
    card->is_users = call->id && span_starts(span_of(call->id), ASIDE_CALL_PREFIX);
    for (size_t i = 0; i < COUNT(card->lines); i++) {
        card->lines[i] = BUF_INIT(LINE_BYTES_MAX);
    }
    return card;
}

void card_drop(struct card **card) {
    if (*card) {
        for (size_t i = 0; i < COUNT((*card)->lines); i++) {
            buf_drop(&(*card)->lines[i]);
        }
        free((*card)->tool);
        free((*card)->verb);
        free((*card)->subject);
        free(mem_take(card));
    }
}

void card_add_output(struct card *card, struct span output) {
    for (size_t i = 0; i < output.len; i++) {
        char c = output.ptr[i];
        card->current += c == '\n';
        struct buf *line = &card->lines[card->current % COUNT(card->lines)];

        if (c == '\n' || (card->has_returned && c != '\r')) {
            buf_clear(line);
        }
        if (c != '\n' && c != '\r') {
            buf_add_char(line, c);
        }
        card->has_returned = c == '\r';
    }
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static void draw_behind(struct rows *rows, const char *lead, unsigned ink, struct span line) {
    rows_add_fitted(rows, INK_DIM, span_of(lead));
    rows_add_fitted(rows, ink, utf8_head(line, LINE_BYTES_MAX));
    rows_end(rows);
}

static void draw_fold(struct rows *rows, const char *lead, uint64_t lines) {
    SCOPED(mem) char *text = xasprintf("… %" PRIu64 " more line%s", lines, plural(lines));

    draw_behind(rows, lead, INK_DIM | INK_ITALIC, span_of(text));
}

static void begin_heading(const struct card *card, const char *glyph, unsigned ink,
                          struct rows *rows) {
    rows_add_fitted(rows, ink, span_of(glyph));
    rows_add_fitted(rows, INK_PLAIN, span_of(" "));
    rows_add_fitted(rows, INK_BOLD, span_of(card->verb));
    rows_add_fitted(rows, INK_PLAIN, span_of(*card->subject ? " " : ""));
}

void card_draw_running(const struct card *card, const char *glyph, struct rows *passing) {
    struct span rest = span_trim(span_of(card->subject)), first = rest;
    uint64_t end = card->current + (card->lines[card->current % COUNT(card->lines)].len > 0);

    span_split(&rest, '\n', &first);
    begin_heading(card, glyph, INK_ACCENT, passing);
    rows_add_fitted(passing, INK_PLAIN, utf8_head(first, LINE_BYTES_MAX));
    rows_add_fitted(passing, INK_DIM, span_of(rest.len > 0 ? " …" : ""));
    rows_end(passing);
    for (uint64_t n = end - MIN(end, LIVE_LINES); n < end; n++) {
        struct span line = buf_span(&card->lines[n % COUNT(card->lines)]);
        draw_behind(passing, BAR, INK_DIM, span_head(line, line.len - utf8_unfinished(line)));
    }
}

/* Leaves the last row open. */
static void add_subject(const struct card *card, struct rows *rows) {
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;
    struct span rest = span_trim(span_of(card->subject)), line = span_of("");
    size_t indent = rows->width <= rows->columns / 4 ? rows->width : MIN(4, rows->columns / 4);

    for (size_t row = 1; line.len > 0 || rest.len > 0; row++) {
        if (line.len == 0) {
            span_split(&rest, '\n', &line);
            buf_clear(&spelled);
            rows_spell(&spelled, utf8_head(line, HEADING_ROWS_MAX * LINE_BYTES_MAX), 0);
            line = buf_span(&spelled);
        }
        if (row > 1 || rows_room(rows) < rows->columns / 4) {
            rows_end(rows);
            rows_pad(rows, indent);
        }
        if (row == HEADING_ROWS_MAX) {
            rows_add_fitted(rows, INK_PLAIN, line);
            rows_add_fitted(rows, INK_DIM, span_of(rest.len > 0 ? " …" : ""));
            return;
        }
        rows_add_fitted(rows, INK_PLAIN, linebreak_next(&line, rows_room(rows)));
    }
}

/* A few words at the end of the heading, or under it. */
static void add_note(struct rows *rows, unsigned ink, struct span note) {
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;

    if (rows_spell(&spelled, utf8_head(note, LINE_BYTES_MAX), 3) > rows_room(rows)) {
        rows_end(rows);
        rows_add_fitted(rows, INK_PLAIN, span_of("  "));
    } else {
        rows_add(rows, INK_DIM, span_of(" · "));
    }
    rows_add_fitted(rows, ink, buf_span(&spelled));
}

static void end_heading(struct rows *rows, int64_t took_ms) {
    int64_t seconds = took_ms / 1000;

    if (took_ms >= LONG_MS) {
        SCOPED(mem)
        char *took = seconds < 60
                         ? xasprintf("%" PRId64 "s", seconds)
                         : xasprintf("%" PRId64 "m %" PRId64 "s", seconds / 60, seconds % 60);
        add_note(rows, INK_DIM, span_of(took));
    }
    rows_end(rows);
}

/* Tools put what they have to say themselves in brackets, on a line of its own. */
static bool is_remark(struct span line) {
    return span_starts(line, "[") && span_ends(line, "]");
}

static struct span unbracketed(struct span remark) {
    return span_after(span_head(remark, remark.len - 1), 1);
}

static void add_count(const struct counted *unit, struct span text, struct rows *rows) {
    struct span line, remark = span_of("[nothing]");
    bool has_more = false;
    size_t count = 0;

    while (span_split(&text, '\n', &line)) {
        count += !is_remark(line);
        remark = is_remark(line) ? line : remark;
        has_more |= span_starts(line, "[only the first ");
    }
    SCOPED(mem)
    char *words =
        xasprintf("%zu%s %s", count, has_more ? "+" : "", count == 1 ? unit->one : unit->many);
    add_note(rows, INK_DIM, count > 0 ? span_of(words) : unbracketed(remark));
}

/* What a line of a progress bar came to. */
static struct span last_written(struct span line) {
    while (span_ends(line, "\r")) {
        line.len--;
    }
    const char *back = memrchr(line.ptr, '\r', line.len);
    return span_after(line, back ? (size_t)(back - line.ptr) + 1 : 0);
}

/* A result, with how it failed set apart. */
struct upshot {
    struct buf output;
    size_t lines;
    struct span failure;
    bool has_failed;
};

static void upshot_drop(struct upshot *upshot) {
    buf_drop(&upshot->output);
}

/* A command that fails is no error of its tool, which says so in the remarks at the end. */
static struct span find_failure(const struct card *card, const struct event *result) {
    struct span text = result->text, line, found = {0};

    while (span_split(&text, '\n', &line)) {
        bool is_status = span_starts(line, "[exit status ") || span_starts(line, "[timed out ");
        if (result->is_error ? span_starts(line, "Error: ")
                             : is_status && is_remark(line) && card->kind != GIST_READ) {
            found = line;
        } else if (!result->is_error && line.len > 0 && !is_remark(line)) {
            found = (struct span){0};
        }
    }
    return found;
}

static struct upshot read_upshot(const struct card *card, const struct event *result) {
    struct upshot upshot = {ROWS_BUF_INIT, .failure = find_failure(card, result)};
    struct span text = result->text, line;
    size_t blanks = 0;

    while (span_split(&text, '\n', &line)) {
        if (line.ptr == upshot.failure.ptr || span_is(line, "[no output]")) {
            continue;
        }
        line = last_written(line);
        if (span_trim(line).len == 0) {
            blanks = upshot.lines > 0 ? blanks + 1 : 0;
            continue;
        }
        for (upshot.lines += blanks + 1; blanks > 0; blanks--) {
            buf_add_char(&upshot.output, '\n');
        }
        buf_add(&upshot.output, line);
        buf_add_char(&upshot.output, '\n');
    }
    upshot.has_failed = result->is_error || upshot.failure.len > 0;
    if (!span_skip(&upshot.failure, "Error: ") && upshot.failure.len > 0) {
        upshot.failure = unbracketed(upshot.failure);
    }
    return upshot;
}

static void draw_whole(struct span text, struct rows *rows) {
    struct span line;

    while (span_split(&text, '\n', &line)) {
        rows_add_code(rows, INK_PLAIN, line);
        rows_end(rows);
    }
}

static void draw_folded(const struct upshot *upshot, struct rows *rows) {
    size_t last = upshot->has_failed ? LAST_LINES_OF_FAILURE : LAST_LINES;
    size_t folded = upshot->lines > FIRST_LINES + 1 + last ? upshot->lines - FIRST_LINES - last : 0;
    unsigned ink = !upshot->has_failed ? INK_DIM : upshot->failure.len ? INK_PLAIN : INK_BAD;
    struct span text = buf_span(&upshot->output), line;

    for (size_t i = 0; span_split(&text, '\n', &line); i++) {
        if (i < FIRST_LINES || i >= FIRST_LINES + folded) {
            draw_behind(rows, BAR, ink, line);
        } else if (i == FIRST_LINES) {
            draw_fold(rows, BAR, folded);
        }
    }
}

static void draw_upshot(const struct card *card, const struct upshot *upshot, struct rows *rows) {
    if (card->is_users) {
        draw_whole(buf_span(&upshot->output), rows);
    } else {
        draw_folded(upshot, rows);
    }
    if (upshot->failure.len > 0) {
        rows_add(rows, INK_DIM, span_of(CORNER));
        rows_add_wrapped(rows, INK_BAD, utf8_head(upshot->failure, LINE_BYTES_MAX), rows->width);
    }
}

static void add_tally(const struct event_edit *edit, struct rows *rows) {
    struct hunks_tally tally = hunks_draw_change(edit->before, edit->after, 0, rows);
    SCOPED(mem)
    char *note = edit->is_new       ? xasprintf("new, %zu line%s", tally.added, plural(tally.added))
                 : tally.folded > 0 ? xasprintf("+%zu -%zu", tally.added, tally.removed)
                                    : xstrdup("no change");

    add_note(rows, INK_DIM, span_of(note));
}

static void draw_edit(const struct event_edit *edit, struct rows *rows) {
    size_t rows_max = edit->is_new ? NEW_FILE_ROWS_MAX : CHANGE_ROWS_MAX;
    size_t folded = hunks_draw_change(edit->before, edit->after, rows_max, rows).folded;

    if (folded > 0) {
        draw_fold(rows, "    ", folded);
    }
}

void card_draw_finished(const struct card *card, const struct event *result, int64_t took_ms,
                        struct rows *finished) {
    SCOPED(upshot) struct upshot upshot = read_upshot(card, result);
    const struct event_edit *edit = upshot.has_failed ? NULL : result->edit;
    const struct counted *unit = NULL;

    for (size_t i = 0; i < COUNT(counted) && !upshot.has_failed; i++) {
        unit = strcmp(counted[i].tool, card->tool) == 0 ? &counted[i] : unit;
    }
    begin_heading(card, upshot.has_failed ? "✗" : "●", upshot.has_failed ? INK_BAD : INK_GOOD,
                  finished);
    add_subject(card, finished);
    if (edit) {
        add_tally(edit, finished);
    } else if (unit) {
        add_count(unit, result->text, finished);
    } else if (upshot.lines == 0 && !upshot.has_failed) {
        add_note(finished, INK_DIM, span_of("no output"));
    }
    end_heading(finished, took_ms);
    if (edit) {
        draw_edit(edit, finished);
    } else if (!unit) {
        draw_upshot(card, &upshot, finished);
    }
}
