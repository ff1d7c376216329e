#include "front/finding.h"

#include <unistd.h>

#include "core/mem.h"

#define WIDTH 80
#define SUBJECT_WIDTH 8
#define LABEL_WIDTH 6
#define TEXT_MAX (8 * KIB)

void findings_drop(struct findings *findings) {
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].detail);
        free(findings->items[i].fix);
    }
    free(findings->items);
}

void findings_add(struct findings *findings, const char *name, enum finding_status status,
                  const char *format, ...) {
    char text[2 * KIB];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *stop = status == FINDING_FAILED ? strstr(text, ". ") : NULL;
    findings->items = xgrow(findings->items, findings->count, sizeof *findings->items);
    findings->items[findings->count++] =
        (struct finding){name, status, xmemdup(text, stop ? (size_t)(stop - text) : strlen(text)),
                         stop ? xstrdup(stop + 2) : NULL};
}

static json_t *finding_json(const struct finding *finding) {
    static const char *const names[] = {
        [FINDING_OK] = "ok", [FINDING_FAILED] = "failed", [FINDING_SKIPPED] = "skipped"};

    return json_pack("{s:s, s:o, s:o}", "status", names[finding->status], "detail",
                     json_text_of(finding->detail), "fix", json_text_of(finding->fix));
}

json_t *findings_json(const struct findings *findings) {
    json_t *subject = finding_json(&findings->items[0]), *layers = json_object();

    for (size_t i = 1; i < findings->count; i++) {
        json_object_set_new(layers, findings->items[i].name, finding_json(&findings->items[i]));
    }
    json_object_set_new(subject, "layers", layers);
    return subject;
}

/* Breaks lines only after a `separator`, so a path or a URL stays whole to be copied. */
static void add_wrapped(struct buf *out, const char *text, char separator, size_t width) {
    size_t indent = SUBJECT_WIDTH + LABEL_WIDTH, column = indent;

    for (struct span rest = span_of(text), piece; span_split(&rest, separator, &piece);) {
        bool has_comma = separator == ',' && rest.len > 0;
        piece = span_trim(piece);
        if (column > indent && column + 1 + piece.len + has_comma > width) {
            buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        size_t before = out->len;
        buf_printf(out, "%s%.*s%s", column > indent ? " " : "", SPAN_ARG(piece),
                   has_comma ? "," : "");
        column += out->len - before;
    }
    buf_add_char(out, '\n');
}

struct row {
    const char *subject, *label;
    enum style style;
    const char *text;
    bool is_list;
};

static void print_row(struct console *console, struct row row) {
    /* Only stderr gets colours, and when it is the same terminal nobody can tell the two apart. */
    int fd = console->shared ? STDERR_FILENO : STDOUT_FILENO;
    const char *name = row.subject ? row.subject : "";
    SCOPED(mem)
    char *subject = strlen(name) < SUBJECT_WIDTH ? xasprintf("%-*s", SUBJECT_WIDTH, name)
                                                 : xasprintf("%s\n%*s", name, SUBJECT_WIDTH, "");
    SCOPED(mem) char *label = xasprintf("%-*s", LABEL_WIDTH, row.label);
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);

    add_wrapped(&text, row.text, row.is_list ? ',' : ' ', MIN(console_width(console), WIDTH) - 1);
    console_write(console, fd, STYLE_BOLD, span_of(subject));
    console_write(console, fd, row.style, span_of(label));
    console_write(console, fd, row.style == STYLE_DIM ? STYLE_DIM : STYLE_PLAIN, buf_span(&text));
}

static void print_fix(struct console *console, const struct finding *finding) {
    if (finding->fix) {
        print_row(console, (struct row){NULL, "fix", STYLE_BOLD, finding->fix});
    }
}

static void print_layers_on(const struct findings *findings, struct console *console) {
    SCOPED(buf) struct buf list = BUF_INIT(TEXT_MAX);

    for (size_t i = 1; i < findings->count; i++) {
        if (findings->items[i].status == FINDING_OK) {
            buf_printf(&list, "%s%s", list.len ? "," : "", findings->items[i].detail);
        }
    }
    if (list.len > 0) {
        print_row(console, (struct row){NULL, "on", STYLE_PLAIN, list.ptr, .is_list = true});
    }
}

static bool have_same_fix(const struct finding *a, const struct finding *b) {
    return a->fix && b->fix && strcmp(a->fix, b->fix) == 0;
}

void findings_print(const struct findings *findings, struct console *console) {
    const struct finding *own = findings->items, *end = own + findings->count;
    bool ok = findings_ok(findings);

    print_row(console, (struct row){findings->subject, ok ? "ok" : "FAIL",
                                    ok ? STYLE_PLAIN : STYLE_ERROR, own->detail});
    print_fix(console, own);
    print_layers_on(findings, console);
    for (const struct finding *layer = own + 1; layer < end; layer++) {
        if (layer->status == FINDING_SKIPPED) {
            print_row(console, (struct row){NULL, "skip", STYLE_DIM, layer->detail});
        } else if (layer->status == FINDING_FAILED) {
            print_row(console, (struct row){NULL, "off", STYLE_ERROR, layer->detail});
        }
        if (layer + 1 == end || !have_same_fix(layer, layer + 1)) {
            print_fix(console, layer);
        }
    }
}
