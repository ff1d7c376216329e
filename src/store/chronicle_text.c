#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "store/chronicle.h"
#include "store/scribe.h"

struct page {
    struct buf *out;
    bool is_markdown;
};

/* A line that has outside text in it, none of which counts as markup. */
PRINTF(3) static void add_line(const struct page *page, const char *mark, const char *format, ...) {
    char text[8 * KIB];
    SCOPED(buf) struct buf shown = BUF_INIT(4 * sizeof text);
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    text_add_printable(&shown, span_of(text));
    buf_printf(page->out, "%s%s", page->out->len > 0 ? "\n" : "", page->is_markdown ? mark : "");
    for (const char *c = buf_text(&shown); *c; c++) {
        if (page->is_markdown && strchr("\\`*_[]<>#&~|$", *c)) {
            buf_add_char(page->out, '\\');
        }
        buf_add_char(page->out, (char)(*c == '\n' ? ' ' : *c));
    }
    buf_add_char(page->out, '\n');
}

static void add_fence(struct buf *out, const char *around) {
    size_t len = 3;

    while ((around = strchr(around, '`'))) {
        size_t run = strspn(around, "`");
        len = MAX(len, run + 1);
        around += run;
    }
    while (len-- > 0) {
        buf_add_char(out, '`');
    }
    buf_add_char(out, '\n');
}

static void add_block(const struct page *page, struct span text) {
    SCOPED(buf) struct buf shown = BUF_INIT(4 * text.len);
    struct span line;

    if (text.len == 0) {
        return;
    }
    text_add_printable(&shown, text);
    if (page->is_markdown) {
        buf_add_char(page->out, '\n');
        add_fence(page->out, buf_text(&shown));
    }
    for (struct span rest = buf_span(&shown); span_split(&rest, '\n', &line);) {
        buf_add_text(page->out, page->is_markdown || line.len == 0 ? "" : "    ");
        buf_add(page->out, line);
        buf_add_char(page->out, '\n');
    }
    if (page->is_markdown) {
        add_fence(page->out, buf_text(&shown));
    }
}

/* Texts stand as they are, since a script or a file is hard to read as one line of JSON. */
static void add_call(const struct page *page, const json_t *call) {
    SCOPED(buf) struct buf text = BUF_INIT(page->out->max);
    const char *name;
    json_t *value;

    json_object_foreach(json_object_get(call, "arguments"), name, value) {
        struct span string = {json_string_value(value), json_string_length(value)};
        buf_printf(&text, "%s:%c", name, string.ptr && strchr(string.ptr, '\n') ? '\n' : ' ');
        string.ptr ? buf_add(&text, string) : json_write(&text, value);
        buf_add_text(&text, span_ends(buf_span(&text), "\n") ? "" : "\n");
    }
    add_line(page, "#### ", "Call of %s", json_get_text(call, "name"));
    add_block(page, buf_span(&text));
}

static void add_message(const struct page *page, const json_t *message) {
    const char *role = json_get_text(message, "role");
    const json_t *calls = json_object_get(message, "calls");
    const json_t *images = json_object_get(message, "images");
    struct span reasoning = json_get_span(message, "reasoning");

    if (reasoning.len > 0) {
        add_line(page, "### ", "Reasoning");
        add_block(page, reasoning);
    }
    if (strcmp(role, role_name(ROLE_TOOL)) == 0) {
        add_line(page, "#### ", "Result%s",
                 json_is_true(json_object_get(message, "is_error")) ? " (failed)" : "");
    } else if (chronicle_is_survey(message)) {
        add_line(page, "### ", "Sandbox");
    } else {
        add_line(page, "### ", "%c%s", toupper((unsigned char)*role), role + 1);
    }
    add_block(page, json_get_span(message, "text"));
    for (size_t i = 0; i < json_array_size(images); i++) {
        add_line(page, "", "An image (%s) is left out here.",
                 json_get_text(json_array_get(images, i), "media_type"));
    }
    for (size_t i = 0; i < json_array_size(calls); i++) {
        add_call(page, json_array_get(calls, i));
    }
}

static void add_entry(const struct page *page, const json_t *entry) {
    struct span type = json_get_span(entry, "type");

    if (span_is(type, ENTRY_MESSAGE)) {
        add_message(page, json_object_get(entry, "message"));
    } else if (span_is(type, ENTRY_COMPACTION)) {
        add_line(page, "### ", "Compaction (messages left: %zu)",
                 json_array_size(json_object_get(entry, "messages")));
        add_block(page, json_get_span(chronicle_summary_of(entry), "text"));
    } else if (span_is(type, ENTRY_REWIND)) {
        add_line(page, "### ", "The latest turn was taken back");
    } else {
        add_line(page, "### ", "A damaged entry");
        add_block(page, json_get_span(entry, "remains"));
    }
}

static void begin_run(const struct page *page, const json_t *run) {
    const json_t *sandbox = json_object_get(run, "sandbox");
    const char *image = json_get_text(sandbox, "image");

    add_line(page, "## ", "Run %" PRIu64 ", %s: %s on %s (%s), in %s",
             json_get_count(run, "number"), json_get_text(run, "started"),
             json_get_text(run, "model"), json_get_text(sandbox, "runtime"),
             *image ? image : "no image", json_get_text(run, "project"));
}

static void end_run(const struct page *page, const json_t *run) {
    if (run && !span_is(json_get_span(run, "status"), "done")) {
        add_line(page, "### ", "Status: %s", json_get_text(run, "status"));
        add_block(page, json_get_span(run, "error"));
    }
}

void chronicle_add_text(struct buf *out, const json_t *chronicle, bool as_markdown) {
    const struct page page = {out, as_markdown};
    const json_t *entries = json_object_get(chronicle, "entries"), *run = NULL;
    const json_t *usage = json_object_get(chronicle, "usage");

    add_line(&page, "# ", "%s", json_get_text(chronicle, "title"));
    add_line(&page, "", "Conversation %s: %s, %" PRIu64 " tokens in, %" PRIu64 " out",
             json_get_text(chronicle, "id"), json_get_text(chronicle, "status"),
             json_get_count(usage, "request_tokens"), json_get_count(usage, "response_tokens"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *its_run = chronicle_run_of(chronicle, entry);
        if (its_run && its_run != run) {
            end_run(&page, run);
            begin_run(&page, its_run);
            run = its_run;
        }
        add_entry(&page, entry);
    }
    end_run(&page, run);
}
