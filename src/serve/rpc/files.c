/*
 * The methods that move a file's content: read, write, edit, upload and download.
 */
#include "sandbox/files.h"

#include "core/mem.h"
#include "fs/edit.h"
#include "sandbox/transfer.h"
#include "serve/rpc/framing.h"
#include "serve/rpc/method.h"

/* The old text and the new, together. */
#define EDIT_INPUT_MAX (WIRE_MESSAGE_MAX - MIB)

struct reader {
    struct rpc_call *call;
    uint64_t room;
};

static int pass_data(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct reader *reader = context;

    if (is_stderr || bytes.len > reader->room) {
        return request_malformed_reply(e);
    }
    reader->room -= bytes.len;
    return rpc_call_write(reader->call, "data", bytes, e);
}

static void flush_data(void *reader) {
    rpc_call_flush(((struct reader *)reader)->call);
}

static int read_file(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    struct read_request part = {
        path,
        .offset = rpc_call_count(call, "offset", 0),
        .length = rpc_call_count(call, "length", READ_ALL),
        .by_lines =
            json_object_get(call->params, "skip_lines") || json_object_get(call->params, "lines"),
        .skip_lines = rpc_call_count(call, "skip_lines", 0),
        .lines = rpc_call_count(call, "lines", READ_ALL),
    };
    struct output output = {pass_data, &(struct reader){call, part.length}, flush_data};
    struct read_reply reply;

    if (part.by_lines && part.offset > 0) {
        return err_set(e, RPC_USAGE,
                       "read: \"offset\" is in bytes; with lines, use \"skip_lines\"");
    }
    if (sandbox_read_part(&call->sandbox, part, output, &reply, &call->cancel, e) < 0) {
        return e->code;
    }
    json_object_set_new(result, "size", rpc_count_to_json(reply.size));
    json_object_set_new(result, "truncated", json_boolean(reply.is_cut));
    if (part.by_lines) {
        json_object_set_new(result, "total_lines",
                            reply.is_counted ? rpc_count_to_json(reply.total_lines) : json_null());
    }
    return 0;
}

const struct rpc_method rpc_read = {
    "read",
    read_file,
    {
        {"path", RPC_PATH, true},
        {"offset", RPC_COUNT},
        {"length", RPC_COUNT},
        {"skip_lines", RPC_COUNT},
        {"lines", RPC_COUNT},
    },
};

static int write_file(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(request) struct request request = REQUEST_INIT(&call->sandbox);
    SCOPED(buf) struct buf piece = BUF_INIT(0);
    uint64_t mode = rpc_call_count(call, "mode", 0);
    struct write_request file = {path, json_object_get(call->params, "mode"), (uint32_t)mode,
                                 .takes_turns = true};

    (void)result;
    if (mode > 0777) {
        return err_set(e, RPC_USAGE, "write: \"mode\" must be at most 511, which is 777 in octal");
    }
    write_request_code(ENCODE_TO(&request.message), &file);
    int r = request_open(&request, OPERATION_WRITE, e);
    while (r == 0 && (r = rpc_call_read(call, &piece, e)) > 0) {
        r = request_feed(&request, buf_span(&piece), &call->cancel, e);
    }
    request.input = buf_span(&piece);
    request.last_input = true;
    return r < 0 ? r : request_finish(&request, &call->cancel, e);
}

const struct rpc_method rpc_write = {
    "write", write_file, {{"path", RPC_PATH, true}, {"mode", RPC_COUNT}}};

static int read_texts(struct rpc_call *call, struct buf *texts, struct err *e) {
    SCOPED(buf) struct buf piece = BUF_INIT(0);
    int r;

    do {
        r = rpc_call_read(call, &piece, e);
        if (r >= 0 && !buf_add(texts, buf_span(&piece))) {
            return err_set(e, -E2BIG, "the old and new text are over %zu MiB; write the file anew",
                           texts->max / MIB);
        }
    } while (r > 0);
    return r;
}

static int edit_file(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(buf) struct buf texts = BUF_INIT(EDIT_INPUT_MAX);
    size_t old_len = rpc_call_count(call, "old_bytes", 0);
    struct edit_reply reply;

    if (old_len == 0) {
        return err_set(e, RPC_USAGE, "edit: the old text must not be empty");
    }
    if (read_texts(call, &texts, e) < 0) {
        return e->code;
    }
    if (old_len > texts.len) {
        return err_set(e, RPC_USAGE, "edit: \"old_bytes\" is %zu, but the input has only %zu",
                       old_len, texts.len);
    }
    struct edit_request edit = {path, span_head(buf_span(&texts), old_len),
                                span_after(buf_span(&texts), old_len), rpc_call_is_set(call, "all"),
                                rpc_call_is_set(call, "binary") ? EDIT_BYTES : EDIT_TEXT};
    int r = sandbox_edit(&call->sandbox, edit, &reply, &call->cancel, e);
    if (r == -ESRCH || r == -ENOTUNIQ || r == -EILSEQ) {
        e->code = r == -ESRCH ? -ENOMSG : r; /* ESRCH would be taken to mean a process */
        return err_wrap(e, "%s", path);
    }
    return r < 0 ? r : json_object_set_new(result, "count", rpc_count_to_json(reply.count));
}

const struct rpc_method rpc_edit = {
    "edit",
    edit_file,
    {
        {"path", RPC_PATH, true},
        {"old_bytes", RPC_COUNT, true},
        {"all", RPC_BOOLEAN},
        {"binary", RPC_BOOLEAN},
    },
};

static int transfer(struct rpc_call *call, bool is_upload, json_t *result, struct err *e) {
    SCOPED(mem) char *from = (is_upload ? rpc_call_text : rpc_call_path)(call, "from");
    SCOPED(mem) char *to = (is_upload ? rpc_call_path : rpc_call_text)(call, "to");
    SCOPED(transfer_report) struct transfer_report report = {0};
    struct transfer_terms terms = {rpc_call_count(call, "max_size", UINT64_MAX),
                                   !rpc_call_is_set(call, "trusted")};

    int r = is_upload ? transfer_put(&call->sandbox, from, to, &report, &call->cancel, e)
                      : transfer_get(&call->sandbox, from, to, terms, &report, &call->cancel, e);
    if (r < 0) {
        return r;
    }
    json_t *left_out = json_array();
    for (size_t i = 0; i < report.left_out.count; i++) {
        json_array_append_new(left_out, json_text_of(report.left_out.items[i]));
    }
    json_object_set_new(result, "count", rpc_count_to_json(report.count));
    json_object_set_new(result, "bytes", rpc_count_to_json(report.bytes));
    json_object_set_new(result, "left_out", left_out);
    json_object_set_new(result, "left_out_count", rpc_count_to_json(report.left_out_count));
    return 0;
}

static int upload(struct rpc_call *call, json_t *result, struct err *e) {
    return transfer(call, true, result, e);
}

static int download(struct rpc_call *call, json_t *result, struct err *e) {
    return transfer(call, false, result, e);
}

const struct rpc_method rpc_upload = {
    "upload", upload, {{"from", RPC_PATH, true}, {"to", RPC_PATH, true}}};

const struct rpc_method rpc_download = {
    "download",
    download,
    {
        {"from", RPC_PATH, true},
        {"to", RPC_PATH, true},
        {"max_size", RPC_COUNT},
        {"trusted", RPC_BOOLEAN},
    },
};
