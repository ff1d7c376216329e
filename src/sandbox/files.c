#include "sandbox/files.h"

#include "core/mem.h"

int sandbox_read_part(const struct sandbox *sandbox, struct read_request part, struct output output,
                      struct read_reply *out, const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);

    read_request_code(ENCODE_TO(&request.message), &part);
    request.output = output;
    if (request_run(&request, OPERATION_READ, cancel, e) < 0) {
        return e->code;
    }
    bool is_sound = !out || read_reply_code(DECODE_FROM(buf_span(&request.reply)), out);
    return is_sound ? 0 : request_malformed_reply(e);
}

int sandbox_read(const struct sandbox *sandbox, const char *path, struct output output,
                 const struct cancel *cancel, struct err *e) {
    return sandbox_read_part(sandbox, (struct read_request){path, .length = READ_ALL}, output, NULL,
                             cancel, e);
}

static int collect(void *into, bool is_stderr, struct span bytes, struct err *e) {
    (void)is_stderr;
    return buf_add(into, bytes)
               ? 0
               : err_set(e, -EFBIG, "larger than %zu MiB", ((struct buf *)into)->max / MIB);
}

int sandbox_read_all(const struct sandbox *sandbox, const char *path, struct buf *into,
                     const struct cancel *cancel, struct err *e) {
    int r = sandbox_read(sandbox, path, (struct output){collect, into}, cancel, e);

    return into->overflowed ? err_set(e, -EFBIG, "%s is %s", path, e->msg) : r;
}

int sandbox_write(const struct sandbox *sandbox, const char *path, struct span content,
                  const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);

    write_request_code(ENCODE_TO(&request.message), &(struct write_request){path});
    request.input = content;
    request.last_input = true;
    return request_run(&request, OPERATION_WRITE, cancel, e);
}

int sandbox_edit(const struct sandbox *sandbox, struct edit_request edit, struct edit_reply *out,
                 const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);

    edit_request_code(ENCODE_TO(&request.message), &edit);
    if (request_run(&request, OPERATION_EDIT, cancel, e) < 0) {
        return e->code;
    }
    return edit_reply_code(DECODE_FROM(buf_span(&request.reply)), out) ? 0
                                                                       : request_malformed_reply(e);
}

int sandbox_resolve(const struct sandbox *sandbox, const char *path, char **out,
                    const struct cancel *cancel, struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);
    struct file_request real;

    file_request_code(ENCODE_TO(&request.message), &(struct file_request){path});
    if (request_run(&request, OPERATION_RESOLVE, cancel, e) < 0) {
        return e->code;
    }
    if (!file_request_code(DECODE_FROM(buf_span(&request.reply)), &real) || *real.path != '/') {
        return request_malformed_reply(e);
    }
    *out = xstrdup(real.path);
    return 0;
}

void entries_drop(struct entries *entries) {
    free(entries->items);
    buf_drop(&entries->storage);
}

int sandbox_search(const struct sandbox *sandbox, enum operation operation,
                   struct search_request search, struct entries *out, const struct cancel *cancel,
                   struct err *e) {
    SCOPED(request) struct request request = REQUEST_INIT(sandbox);
    size_t wanted = search.entries_max++; /* one more tells whether there are more */

    search_request_code(ENCODE_TO(&request.message), &search);
    if (request_run(&request, operation, cancel, e) < 0) {
        return e->code;
    }
    out->storage = request.reply;
    request.reply = BUF_INIT(0);

    struct search_reply reply;
    if (!search_reply_code(DECODE_FROM(buf_span(&out->storage)), &reply)) {
        return request_malformed_reply(e);
    }
    struct codec *c = DECODE_FROM(reply.entries);
    while (c->in.len > 0 && out->count < wanted) {
        out->items = xgrow(out->items, out->count, sizeof *out->items);
        if (!entry_code(c, &out->items[out->count++])) {
            return request_malformed_reply(e);
        }
    }
    out->more = c->in.len > 0 || reply.is_unfinished;
    out->unreadable = reply.unreadable;
    return 0;
}
