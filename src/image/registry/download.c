#include "image/registry/download.h"

#include "core/mem.h"

static int resume(struct download *download, struct err *e) {
    uint64_t start = 0;

    int status = registry_get(download->registry, download->path, download->offset, e);
    if (status < 0) {
        return status;
    }
    if (status == 206) {
        SCOPED(mem) char *header = http_header(download->registry->http, "Content-Range");
        struct span range = span_of(header ? header : ""), first;
        if (!span_skip(&range, "bytes ") || !span_split(&range, '-', &first) ||
            !span_number(first, 10, &start) || start > download->offset) {
            return err_set(e, -EBADMSG, "the registry sent another range than was asked for");
        }
    }
    download->repeated = download->offset - start;
    download->is_open = true;
    return 0;
}

static int read_new(struct download *download, struct span *out, struct err *e) {
    struct source body = registry_body(download->registry);
    int r;

    while ((r = body.read(body.context, out, e)) > 0) {
        download->repeated -= span_shift(out, (size_t)MIN(download->repeated, out->len)).len;
        if (out->len > 0) {
            download->offset += out->len;
            download->failures = 0;
            break;
        }
    }
    return r;
}

static int read_piece(void *context, struct span *out, struct err *e) {
    struct download *download = context;
    int r;

    do {
        if (!download->is_open && resume(download, e) < 0) {
            return e->code;
        }
        r = read_new(download, out, e);
        download->is_open = r >= 0;
    } while (r < 0 && registry_may_retry(download->registry, ++download->failures, e));
    if (download->progress) {
        *download->progress = download->offset;
    }
    return r < 0 ? e->code : r;
}

struct source download_source(struct download *download) {
    return (struct source){read_piece, download};
}
