/*
 * read_file: numbered lines, or an image. The file streams by, and is left as soon as enough has
 * been seen.
 */
#include <inttypes.h>

#include "base/picture.h"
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
    size_t room;          /* for the result */
    struct buf *out;
    struct buf image; /* the whole file, if it is one */

    uint64_t number; /* of the line that is being read */
    uint64_t length; /* of that line so far */
    struct buf kept; /* of that line */
    char last_byte;
    bool started, stopped, is_image;
};

static void pager_drop(struct pager *pager) {
    buf_drop(&pager->kept);
    buf_drop(&pager->image);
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
                                 start > 0 ? pager->room : MIN(LINE_BYTES, pager->room / 2));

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
    size_t before = pager->out->len;

    if (pager->number >= pager->first) {
        show_line(pager);
    }
    if (pager->number > pager->first && pager->out->len > pager->room) {
        buf_truncate(pager->out, before);
        pager->stopped = true;
        return;
    }
    buf_clear(&pager->kept);
    pager->number++;
    pager->length = 0;
    pager->last_byte = '\0';
}

static int check_start(struct pager *pager, struct span *bytes, struct err *e) {
    if (span_starts(*bytes, "\xff\xfe") || span_starts(*bytes, "\xfe\xff")) {
        return err_set(e, -EILSEQ, "%s is UTF-16. Read it with: iconv -f UTF-16 -t UTF-8",
                       pager->path);
    }
    bool is_binary = memchr(bytes->ptr, '\0', MIN(bytes->len, SNIFF_BYTES)) != NULL;
    pager->is_image = is_binary && picture_media_type(*bytes);
    if (is_binary && !pager->is_image) {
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
    if (pager->is_image) {
        buf_add(&pager->image, span_head(bytes, buf_room(&pager->image)));
        pager->stopped = buf_room(&pager->image) == 0;
    }
    while (!pager->is_image && !pager->stopped && bytes.len > 0) {
        if (pager->number > pager->last) {
            pager->stopped = true;
            break;
        }
        const char *newline = memchr(bytes.ptr, '\n', bytes.len);
        keep(pager, span_shift(&bytes, newline ? (size_t)(newline - bytes.ptr) : bytes.len));
        if (span_skip(&bytes, "\n")) {
            end_line(pager);
        }
    }
    return pager->stopped ? err_set(e, ENOUGH, "enough was read") : 0;
}

static int show_image(const struct pager *pager, json_t *images, struct err *e) {
    struct span bytes = buf_span(&pager->image);
    struct picture image = {0};

    if ((images ? picture_add(images, bytes, &image, e) : picture_inspect(bytes, &image, e)) < 0) {
        return err_wrap(e, "%s", pager->path);
    }
    buf_printf(pager->out, "[%s is an image: %s, %ux%u%s]", pager->path, image.media_type,
               image.width, image.height, images ? "" : ". You cannot be shown images here");
    return 0;
}

static int finish(struct pager *pager, struct err *e) {
    if (!pager->stopped && pager->length > 0) {
        end_line(pager);
    }
    if (pager->stopped) {
        buf_printf(pager->out, "[more lines follow; read on with offset=%" PRIu64 "]",
                   pager->number);
        return 0;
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
        .room = tool_output_bytes(context),
        .out = out,
        .image = BUF_INIT(PICTURE_BYTES_MAX + 1),
        .number = 1,
        .kept = BUF_INIT(tool_output_bytes(context) + 1),
    };

    int r = sandbox_read(context->shell->sandbox, path, (struct output){on_bytes, &pager},
                         context->cancel, e);
    if (r < 0 && !pager.stopped) {
        return r;
    }
    return pager.is_image ? show_image(&pager, context->images, e) : finish(&pager, e);
}

const struct tool tool_read_file = {
    "read_file",
    "Read a text file, with line numbers, or look at an image.",
    {
        {"path", PARAMETER_TEXT, true, NULL},
        {"offset", PARAMETER_COUNT, false, "first line, from 1"},
        {"limit", PARAMETER_COUNT, false, "number of lines"},
        {"column", PARAMETER_COUNT, false, "to read on in a cut line"},
    },
    run,
    .is_read_only = true,
};
