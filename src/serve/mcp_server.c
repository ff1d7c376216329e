#include "serve/mcp_server.h"

#include <sys/eventfd.h>

#include "core/fd.h"
#include "mcp/protocol.h"
#include "serve/mcp_calls.h"
#include "serve/mcp_forms.h"

struct server {
    struct endpoint *endpoint;
    struct workshop *workshop;
    struct mcp_calls calls;
    bool has_shaken_hands, can_ask;
};

PRINTF(3)
static json_t *refuse(const struct mcp_request *request, int code, const char *format, ...) {
    char text[KIB];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return jsonrpc_error(request->id, code, text);
}

/* Takes `result`. Another hutch on another project would say otherwise, so no cache may keep it. */
static json_t *reply(const struct mcp_request *request, json_t *result) {
    if (request->is_stateless) {
        json_object_set_new(result, "ttlMs", json_integer(0));
        json_object_set_new(result, "cacheScope", json_string("private"));
        mcp_form_stateless(result, "complete");
    }
    return jsonrpc_result(request->id, result);
}

static json_t *list_versions(void) {
    json_t *versions = json_array();

    for (const char *const *version = mcp_stateless_versions; *version; version++) {
        json_array_append_new(versions, json_string(*version));
    }
    return versions;
}

/* Takes `result`. */
static json_t *introduce(const struct server *server, bool can_ask, json_t *result) {
    json_object_set_new(result, "capabilities", json_pack("{s:{}}", "tools"));
    json_object_set_new(result, "instructions", json_text_of(server->workshop->about[can_ask]));
    return result;
}

/* The methods. Each returns the answer, or NULL if that comes later. */

static json_t *initialize(struct server *server, const struct mcp_request *request) {
    const json_t *wanted = json_object_get(request->params, "protocolVersion");

    if (!json_is_string(wanted)) {
        return refuse(request, JSONRPC_INVALID_PARAMS, "protocolVersion must be a string");
    }
    const char *version = mcp_choose_version(mcp_handshake_versions, wanted);
    json_t *result =
        json_pack("{s:s, s:o}", "protocolVersion", version ? version : *mcp_handshake_versions,
                  "serverInfo", mcp_our_name());
    server->has_shaken_hands = true;
    server->can_ask = mcp_form_is_welcome(json_object_get(request->params, "capabilities"));
    return reply(request, introduce(server, server->can_ask, result));
}

static json_t *discover(struct server *server, const struct mcp_request *request) {
    json_t *result = json_pack("{s:o}", "supportedVersions", list_versions());

    return reply(request, introduce(server, request->can_ask, result));
}

static json_t *ping(struct server *server, const struct mcp_request *request) {
    (void)server;
    return reply(request, json_object());
}

static bool is_given(const json_t *value) {
    return value && !json_is_null(value);
}

static json_t *list_tools(struct server *server, const struct mcp_request *request) {
    const json_t *cursor = json_object_get(request->params, "cursor");

    if (is_given(cursor) && (!json_is_string(cursor) || json_string_length(cursor) > 0)) {
        return refuse(request, JSONRPC_INVALID_PARAMS, "the list has one page; leave out cursor");
    }
    return reply(request, json_pack("{s:o}", "tools", mcp_form_tools(server->workshop)));
}

static json_t *call_tool(struct server *server, const struct mcp_request *request) {
    struct span name = json_get_span(request->params, "name");
    const struct tool *tool = tools_find(server->workshop->tools.offered, name.ptr);
    const json_t *arguments = json_object_get(request->params, "arguments");
    struct err e;

    if (!tool || !span_is(name, tool->name)) {
        return refuse(request, JSONRPC_INVALID_PARAMS,
                      "there is no tool \"%.80s\"; name must be one from tools/list", name.ptr);
    }
    if (is_given(arguments) && !json_is_object(arguments)) {
        return refuse(request, JSONRPC_INVALID_PARAMS, "arguments must be an object");
    }
    if (request->is_stateless && is_given(json_object_get(request->params, "requestState"))) {
        return mcp_calls_resume(&server->calls, request, &e) < 0
                   ? jsonrpc_error(request->id, JSONRPC_INVALID_PARAMS, e.msg)
                   : NULL;
    }
    return mcp_calls_start(&server->calls, request, tool, &e) < 0
               ? jsonrpc_error(request->id, JSONRPC_INTERNAL_ERROR, e.msg)
               : NULL;
}

/* When a method can be had. */
enum phase {
    BEFORE_HANDSHAKE = 1 << 0,
    AFTER_HANDSHAKE = 1 << 1,
    STATELESS = 1 << 2,
};

static const struct method {
    const char *name;
    json_t *(*run)(struct server *server, const struct mcp_request *request);
    unsigned phases;
} methods[] = {
    {"initialize", initialize, BEFORE_HANDSHAKE | AFTER_HANDSHAKE},
    {"ping", ping, BEFORE_HANDSHAKE | AFTER_HANDSHAKE},
    {"server/discover", discover, STATELESS},
    {"tools/list", list_tools, AFTER_HANDSHAKE | STATELESS},
    {"tools/call", call_tool, AFTER_HANDSHAKE | STATELESS},
};

static json_t *refuse_version(const struct mcp_request *request, json_t *wanted) {
    json_t *refusal = refuse(request, MCP_UNSUPPORTED_VERSION, "unsupported protocol version");

    json_object_set_new(json_object_get(refusal, "error"), "data",
                        json_pack("{s:o, s:O}", "supported", list_versions(), "requested", wanted));
    return refusal;
}

/* Each request has its own era, so a host whose probe timed out may still shake hands. Returns the
 * refusal, if there is one. */
static json_t *read_envelope(struct mcp_request *request) {
    const json_t *meta = json_object_get(request->params, "_meta");
    const json_t *capabilities = json_object_get(meta, MCP_META "clientCapabilities");
    json_t *version = json_object_get(meta, MCP_META "protocolVersion");

    if (!version) {
        return NULL;
    }
    if (!json_is_string(version) || !json_is_object(capabilities)) {
        return refuse(request, JSONRPC_INVALID_PARAMS,
                      "_meta needs the string " MCP_META "protocolVersion and the object " MCP_META
                      "clientCapabilities");
    }
    request->is_stateless = true;
    request->can_ask = mcp_form_is_welcome(capabilities);
    return mcp_choose_version(mcp_stateless_versions, version) ? NULL
                                                               : refuse_version(request, version);
}

static json_t *dispatch(struct server *server, const char *name,
                        const struct mcp_request *request) {
    enum phase phase = request->is_stateless      ? STATELESS
                       : server->has_shaken_hands ? AFTER_HANDSHAKE
                                                  : BEFORE_HANDSHAKE;

    for (const struct method *method = methods; method < methods + COUNT(methods); method++) {
        if (strcmp(method->name, name) != 0) {
            continue;
        }
        if (method->phases & phase) {
            return method->run(server, request);
        }
        if (phase != STATELESS) {
            return refuse(request, JSONRPC_INVALID_PARAMS,
                          "%s needs %s" MCP_META "protocolVersion in _meta", name,
                          method->phases & AFTER_HANDSHAKE ? "initialize first, or " : "");
        }
    }
    return refuse(request, JSONRPC_NO_METHOD, "there is no method \"%.80s\"", name);
}

static json_t *take_request(struct server *server, const struct jsonrpc_message *message) {
    struct mcp_request request = {message->id, message->body, .can_ask = server->can_ask};

    if (json_is_null(request.id)) {
        return refuse(&request, JSONRPC_INVALID_REQUEST, "\"id\" must be a string or a number");
    }
    if (mcp_calls_have(&server->calls, request.id)) {
        return refuse(&request, JSONRPC_INVALID_REQUEST, "a call with this id is still under way");
    }
    if (is_given(request.params) && !json_is_object(request.params)) {
        return refuse(&request, JSONRPC_INVALID_PARAMS, "params must be an object");
    }
    json_t *refusal = strcmp(message->method, "initialize") == 0 ? NULL : read_envelope(&request);
    return refusal ? refusal : dispatch(server, message->method, &request);
}

static void take(struct server *server, const struct jsonrpc_message *message) {
    json_t *answer = message->kind == JSONRPC_REQUEST ? take_request(server, message) : NULL;

    if (answer) {
        endpoint_send(server->endpoint, answer);
    }
    if (message->kind == JSONRPC_NOTIFICATION && strcmp(message->method, MCP_CANCELLED) == 0) {
        mcp_calls_cancel(&server->calls, json_object_get(message->body, "requestId"));
    }
}

static int listen_to_host(struct workshop *workshop, const struct cancel *cancel, struct err *e) {
    SCOPED(endpoint) struct endpoint *endpoint = endpoint_open();
    struct server server = {endpoint, workshop};
    struct jsonrpc_message message;

    endpoint_withdraw_by(endpoint, MCP_CANCELLED);
    if (mcp_calls_open(&server.calls, endpoint, workshop, e) < 0) {
        return e->code;
    }
    /* A host ends our input to end us. A script, which never waits for its first answer, ends it
     * because it has no more to say. */
    bool is_script = false;
    size_t count = 0;
    for (; endpoint_next(endpoint, &message, cancel, e) > 0; count++) {
        is_script = count == 0 ? endpoint_has_more(endpoint) : is_script;
        take(&server, &message);
        jsonrpc_message_drop(&message);
    }
    if (is_script || count == 1) {
        mcp_calls_finish(&server.calls, cancel);
    }
    eventfd_write(workshop->ending.fd, 1);
    mcp_calls_close(&server.calls);
    return 0;
}

enum status mcp_serve(const struct settings *settings, struct notifier log,
                      const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int ending_fd = eventfd(0, EFD_CLOEXEC);
    SCOPED(workshop) struct workshop workshop = {0};

    if (ending_fd < 0) {
        err_sys(e, "start the server");
        return STATUS_SANDBOX_ERROR;
    }
    if (workshop_open(&workshop, settings, log, (struct cancel){ending_fd, CLOCK_NEVER}, e) < 0) {
        return STATUS_USAGE_ERROR;
    }
    if (!settings->dry_run && listen_to_host(&workshop, cancel, e) < 0) {
        return STATUS_SANDBOX_ERROR;
    }
    return workshop_finish(&workshop, cancel, e) < 0 ? STATUS_STORE_ERROR : STATUS_DONE;
}
