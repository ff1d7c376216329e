/*
 * read_file: numbered lines. The file streams by, and is left as soon as enough has been seen.
 */
#include <inttypes.h>

#include "core/mem.h"
#include "core/utf8.h"
#include "sandbox/files.h"
#include "tools/tool.h"

#define DEFAULT_LINES 2000
#define LINE_BYTES ((size_t)2000)
#define SNIFF_BYTES (8 * KIB)
#define ENOUGH (-EALREADY)

struct pager {
    const char *path;
    uint64_t first, last; /* the lines that are wanted */
    uint64_t skip;        /* bytes of the first of them */
    struct buf *out;

    uint64_t number; /* of the line that is being read */
    uint64_t length; /* of that line so far */
    struct buf kept; /* of that line */
    char last_byte;
    bool started, stopped;
};

static void pager_drop(struct pager *pager) {
    buf_drop(&pager->kept);
}

static uint64_t skipped(const struct pager *pager) {
    return pager->number == pager->first ? pager->skip : 0;
}

static void keep(struct pager *pager, struct span part) {
    uint64_t skip = skipped(pager) - MIN(skipped(pager), pager->length);

    if (pager->number >= pager->first) {
        buf_add(&pager->kept, span_head(span_after(part, skip), buf_room(&pager->kept)));
    }
    pager->length += part.len;
    if (part.len > 0) {
        pager->last_byte = part.ptr[part.len - 1];
    }
}

static void show_line(struct pager *pager) {
    uint64_t length = pager->length - (pager->last_byte == '\r');
    uint64_t start = MIN(skipped(pager), length);
    /* Whoever reads on in a long line wants more of it at a time. */
    struct span text = utf8_head(span_head(buf_span(&pager->kept), length - start),
                                 start > 0 ? TOOL_OUTPUT_BYTES : LINE_BYTES);

    buf_printf(pager->out, "%" PRIu64 "\t", pager->number);
    utf8_repair(pager->out, text);
    if (start + text.len < length) {
        buf_printf(pager->out,
                   " [line cut, %" PRIu64 " more bytes; read on with offset=%" PRIu64
                   ", column=%" PRIu64 "]",
                   length - start - text.len, pager->number, start + text.len + 1);
    }
    buf_add_char(pager->out, '\n');
}

static void end_line(struct pager *pager) {
    if (pager->number >= pager->first) {
        show_line(pager);
    }
    buf_clear(&pager->kept);
    pager->number++;
    pager->length = 0;
    pager->last_byte = '\0';
}

static int check_start(const struct pager *pager, struct span *bytes, struct err *e) {
    if (span_starts(*bytes, "\xff\xfe") || span_starts(*bytes, "\xfe\xff")) {
        return err_set(e, -EILSEQ, "%s is UTF-16. Read it with: iconv -f UTF-16 -t UTF-8",
                       pager->path);
    }
    if (memchr(bytes->ptr, '\0', MIN(bytes->len, SNIFF_BYTES))) {
        return err_set(e, -EILSEQ, "%s is a binary file. Look at it with bash, as with od -c",
                       pager->path);
    }
    span_skip(bytes, UTF8_BOM);
    return 0;
}

static int on_bytes(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct pager *pager = context;

    (void)is_stderr;
    if (!pager->started && check_start(pager, &bytes, e) < 0) {
        return e->code;
    }
    pager->started = true;
    while (bytes.len > 0) {
        if (pager->number > pager->last || pager->out->len >= TOOL_OUTPUT_BYTES) {
            pager->stopped = true;
            return err_set(e, ENOUGH, "enough was read");
        }
        const char *newline = memchr(bytes.ptr, '\n', bytes.len);
        keep(pager, span_shift(&bytes, newline ? (size_t)(newline - bytes.ptr) : bytes.len));
        if (span_skip(&bytes, "\n")) {
            end_line(pager);
        }
    }
    return 0;
}

static int finish(struct pager *pager, struct err *e) {
    if (pager->stopped) {
        buf_printf(pager->out, "[more lines follow; read on with offset=%" PRIu64 "]",
                   pager->number);
        return 0;
    }
    if (pager->length > 0) {
        end_line(pager);
    }
    if (pager->number == 1) {
        buf_add_text(pager->out, "[the file is empty]");
    } else if (pager->number <= pager->first) {
        return err_set(e, -ERANGE, "offset %" PRIu64 " is past the end: %s has %" PRIu64 " lines",
                       pager->first, pager->path, pager->number - 1);
    }
    return 0;
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    SCOPED(mem) char *path = shell_resolve(context->shell, json_get_text(arguments, "path"));
    uint64_t first = MAX(json_get_count(arguments, "offset"), 1);
    uint64_t limit = json_get_count(arguments, "limit");
    SCOPED(pager)
    struct pager pager = {
        .path = path,
        .first = first,
        .last = first - 1 + (limit ? limit : DEFAULT_LINES),
        .skip = MAX(json_get_count(arguments, "column"), 1) - 1,
        .out = out,
        .number = 1,
        .kept = BUF_INIT(TOOL_OUTPUT_BYTES + 1),
    };

    int r = sandbox_read(context->shell->sandbox, path, (struct output){on_bytes, &pager},
                         context->cancel, e);
    return r < 0 && !pager.stopped ? r : finish(&pager, e);
}

const struct tool tool_read_file = {
    "read_file",
    "Read a text file, with line numbers.",
    {
        {"path", PARAMETER_TEXT, true, NULL},
        {"offset", PARAMETER_COUNT, false, "first line, from 1"},
        {"limit", PARAMETER_COUNT, false, "number of lines"},
        {"column", PARAMETER_COUNT, false, "to read on in a cut line"},
    },
    run,
    .is_read_only = true,
};
