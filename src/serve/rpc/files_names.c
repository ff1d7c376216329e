/*
 * The methods that deal in one name: stat, realpath, mkdir and remove.
 *
 * Whatever the guest replies, a result has the documented types.
 */
#include "core/mem.h"
#include "sandbox/files.h"
#include "serve/rpc/framing.h"
#include "serve/rpc/method.h"

json_t *rpc_describe_entry(json_t *object, const struct entry *entry) {
    static const char *const kinds[] = {[ENTRY_FILE] = "file",
                                        [ENTRY_FOLDER] = "folder",
                                        [ENTRY_LINK] = "link",
                                        [ENTRY_OTHER] = "other"};
    double mtime = (double)(int64_t)entry->modified_s + entry->modified_ns / 1e9;

    json_object_set_new(object, "kind", json_string(kinds[MIN(entry->kind, ENTRY_OTHER)]));
    json_object_set_new(object, "size", rpc_count_to_json(entry->number));
    json_object_set_new(object, "mode", json_integer(entry->mode & 07777));
    json_object_set_new(object, "mtime", json_real(mtime));
    json_object_set_new(object, "is_file", json_boolean(entry->final_kind == ENTRY_FILE));
    json_object_set_new(object, "is_folder", json_boolean(entry->final_kind == ENTRY_FOLDER));
    return object;
}

static int stat_path(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(request) struct request request = REQUEST_INIT(&call->sandbox);
    struct entry entry;

    stat_request_code(ENCODE_TO(&request.message),
                      &(struct stat_request){path, !rpc_call_is_cleared(call, "follow")});
    if (request_run(&request, OPERATION_STAT, &call->cancel, e) < 0) {
        return e->code;
    }
    if (!entry_code(DECODE_FROM(buf_span(&request.reply)), &entry) || *entry.path != '/') {
        return request_malformed_reply(e);
    }
    rpc_describe_entry(result, &entry);
    return json_object_set_new(result, "real_path", rpc_name_to_json(span_of(entry.path)));
}

const struct rpc_method rpc_stat = {
    "stat", stat_path, {{"path", RPC_PATH, true}, {"follow", RPC_BOOLEAN}}};

static int resolve_path(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(mem) char *real = NULL;

    if (sandbox_resolve(&call->sandbox, path, &real, &call->cancel, e) < 0) {
        return e->code;
    }
    return json_object_set_new(result, "path", rpc_name_to_json(span_of(real)));
}

const struct rpc_method rpc_realpath = {"realpath", resolve_path, {{"path", RPC_PATH, true}}};

static int make_folder(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(request) struct request request = REQUEST_INIT(&call->sandbox);

    (void)result;
    file_request_code(ENCODE_TO(&request.message), &(struct file_request){path});
    return request_run(&request, OPERATION_MKDIR, &call->cancel, e);
}

const struct rpc_method rpc_mkdir = {"mkdir", make_folder, {{"path", RPC_PATH, true}}};

static int remove_path(struct rpc_call *call, json_t *result, struct err *e) {
    SCOPED(mem) char *path = rpc_call_path(call, "path");
    SCOPED(request) struct request request = REQUEST_INIT(&call->sandbox);

    (void)result;
    remove_request_code(ENCODE_TO(&request.message),
                        &(struct remove_request){path, rpc_call_is_set(call, "recursive")});
    return request_run(&request, OPERATION_REMOVE, &call->cancel, e);
}

const struct rpc_method rpc_remove = {
    "remove", remove_path, {{"path", RPC_PATH, true}, {"recursive", RPC_BOOLEAN}}};
