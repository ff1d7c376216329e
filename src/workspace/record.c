#include "workspace/record.h"

#include <inttypes.h>

#include "core/mem.h"

#define HEADING "hutch workspace "
#define FAR_LINE "engine=far"
#define LAST_LINE "end\n" /* a record that was cut short might allow more than the whole */

void record_drop(struct record *record) {
    free(record->name);
    free(record->project);
    free(record->runtime);
    free(record->image);
    strv_drop(&record->options);
    *record = (struct record){0};
}

static void add_line(struct buf *out, const char *prefix, const char *text) {
    buf_add_text(out, prefix);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        buf_printf(out, *c < ' ' || *c == '%' ? "%%%02X" : "%c", *c);
    }
    buf_add_char(out, '\n');
}

bool record_write(const struct record *record, struct buf *out) {
    buf_printf(out, HEADING "%d\n", RECORD_VERSION);
    add_line(out, "name=", record->name);
    add_line(out, "project=", record->project);
    add_line(out, "runtime=", record->runtime);
    add_line(out, "image=", record->image);
    buf_printf(out, "created=%" PRIu64 "\n", record->created_s);
    buf_add_text(out, record->is_far ? FAR_LINE "\n" : "");
    for (size_t i = 0; i < record->options.count; i++) {
        add_line(out, "--", record->options.items[i]);
    }
    buf_add_text(out, LAST_LINE);
    return !out->overflowed;
}

/* NULL if it is malformed. */
static char *unescape(struct span text) {
    SCOPED(buf) struct buf plain = BUF_INIT(text.len);

    while (text.len > 0) {
        uint64_t byte = (unsigned char)*span_shift(&text, 1).ptr;
        if (byte == '%' && (text.len < 2 || !span_number(span_shift(&text, 2), 16, &byte))) {
            return NULL;
        }
        if (byte == 0) {
            return NULL;
        }
        buf_add_char(&plain, (char)byte);
    }
    return xstrdup(buf_text(&plain));
}

static bool read_line(struct span line, struct record *record) {
    if (span_skip(&line, "created=")) {
        return span_number(line, 10, &record->created_s);
    }
    if (span_is(line, FAR_LINE)) {
        return record->is_far = true;
    }
    if (span_skip(&line, "--")) {
        char *option = unescape(line);
        if (option) {
            strv_push(&record->options, option);
        }
        return option && strchr(option, '=');
    }
    char **member = span_skip(&line, "name=")      ? &record->name
                    : span_skip(&line, "project=") ? &record->project
                    : span_skip(&line, "runtime=") ? &record->runtime
                    : span_skip(&line, "image=")   ? &record->image
                                                   : NULL;
    return member && !*member && (*member = unescape(line));
}

int record_parse(struct span text, struct record *out, struct err *e) {
    SCOPED(record) struct record record = {0};
    uint64_t version = 0;
    struct span line;

    if (!span_split(&text, '\n', &line) || !span_skip(&line, HEADING) ||
        !span_number(line, 10, &version) || version == 0) {
        return err_set(e, RECORD_DAMAGED, "it is no record of a workspace");
    }
    if (version > RECORD_VERSION) {
        return err_set(e, RECORD_TOO_NEW,
                       "it has format %" PRIu64 ", and this hutch knows format %d", version,
                       RECORD_VERSION);
    }
    for (size_t number = 2; !span_is(text, LAST_LINE); number++) {
        if (!span_split(&text, '\n', &line)) {
            return err_set(e, RECORD_DAMAGED, "it is cut short");
        }
        if (!read_line(line, &record)) {
            return err_set(e, RECORD_DAMAGED, "line %zu makes no sense", number);
        }
    }
    if (!record.name || !record.project || !record.runtime || !record.image) {
        return err_set(e, RECORD_DAMAGED, "a line is missing");
    }
    *out = record;
    record = (struct record){0};
    return 0;
}
