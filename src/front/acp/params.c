#include "front/acp/params.h"

#include "base/cancel.h"
#include "session/pathmap.h"

const char *params_string(const json_t *value) {
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

int params_text(const json_t *object, const char *key, const char **out, struct err *e) {
    *out = params_string(json_object_get(object, key));
    return *out ? 0 : err_set(e, JSONRPC_INVALID_PARAMS, "%s must be a string", key);
}

int params_path(const json_t *value, const char *what, char **out, struct err *e) {
    *out = params_string(value) ? pathmap_normal(params_string(value)) : NULL;
    return *out ? 0 : err_set(e, JSONRPC_INVALID_PARAMS, "%s must be an absolute path", what);
}

int params_list(const json_t *object, const char *key, const json_t **out, struct err *e) {
    *out = json_object_get(object, key);
    return !*out || json_is_null(*out) || json_is_array(*out)
               ? 0
               : err_set(e, JSONRPC_INVALID_PARAMS, "%s must be an array", key);
}

int params_no_session(const char *id, struct err *e) {
    return err_set(e, ACP_NOT_FOUND, "there is no session \"%.60s\"; start a new one", id);
}

json_t *params_reply(json_t *id, int r, json_t *result, const struct err *e) {
    if (r >= 0) {
        return jsonrpc_result(id, result ? result : json_object());
    }
    json_decref(result);
    int code = r == CANCEL_INTERRUPTED  ? ACP_CANCELLED
               : r <= ACP_AUTH_REQUIRED ? r
                                        : JSONRPC_INTERNAL_ERROR;
    return jsonrpc_error(id, code, e->msg);
}
