#include "sandbox/files.h"

#include "core/mem.h"
#include "serve/rpc/method.h"

static int pass_data(void *call, bool is_stderr, struct span bytes, struct err *e) {
    (void)is_stderr;
    return rpc_call_write(call, "data", bytes, e);
}

static int read_file(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");

    (void)result;
    return sandbox_read(&call->sandbox, path, (struct output){pass_data, call}, &call->cancel, e);
}

const struct rpc_method rpc_read = {"read", read_file, {{"path", RPC_PATH, true}}};

static int write_file(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(request) struct request request = REQUEST_INIT(&call->sandbox);
    SCOPED(buf) struct buf piece = BUF_INIT(0);

    (void)result;
    file_request_code(ENCODE_TO(&request.message), &(struct file_request){path});
    int r = request_open(&request, OPERATION_WRITE, e);
    while (r == 0 && (r = rpc_call_read(call, &piece, e)) > 0) {
        r = request_feed(&request, buf_span(&piece), &call->cancel, e);
    }
    request.input = buf_span(&piece);
    request.last_input = true;
    return r < 0 ? r : request_finish(&request, &call->cancel, e);
}

const struct rpc_method rpc_write = {"write", write_file, {{"path", RPC_PATH, true}}};
