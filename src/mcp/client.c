#include "mcp/client.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "mcp/protocol.h"

#define REFUSED (-EREMOTEIO) /* the answer is the server's error */

#define PROBE_MS 5000
#define TIMEOUTS_MAX 2
#define PAGES_MAX 100
#define ROUNDS_MAX 10
#define INSTRUCTIONS_BYTES (2 * KIB)
#define LIST_BYTES (8 * MIB)

/* A stretch of requests under one time limit. */
struct exchange {
    struct mcp_client *client;
    const struct mcp_wait *wait;
    int64_t limit_ms, deadline_ms;
    json_t *answer; /* to the latest: its result, or its error */
};

static void exchange_drop(struct exchange *exchange) {
    json_decref(exchange->answer);
}

/* The clock stands still while the user is asked about a host. */
static int64_t asking_ms(const struct mcp_wait *wait) {
    return wait->vigil ? wait->vigil->asking_ms : 0;
}

static struct exchange exchange_begin(struct mcp_client *client, const struct mcp_wait *wait,
                                      int64_t limit_ms) {
    return (struct exchange){client, wait, limit_ms, clock_now_ms() - asking_ms(wait) + limit_ms};
}

void mcp_stop(struct mcp_client *client) {
    peer_free(mem_take(&client->peer));
    client->version = NULL;
    client->timeouts = 0;
}

void mcp_client_drop(struct mcp_client *client) {
    mcp_stop(client);
    strv_drop(&client->argv);
    strv_drop(&client->env);
    free(client->instructions);
}

int mcp_launch(struct mcp_client *client, const struct sandbox *sandbox, struct err *e) {
    if (client->peer) {
        return 0;
    }
    return client->is_on_host
               ? peer_start_on_host(&client->argv, &client->env, &client->peer, e)
               : peer_start_inside(sandbox, &client->argv, &client->env, &client->peer, e);
}

/* We declare no capability, so a ping is all that a server may ask. */
static int serve(struct peer *peer, const struct jsonrpc_message *request, struct err *e) {
    return peer_send(peer,
                     strcmp(request->method, "ping") == 0
                         ? jsonrpc_result(request->id, json_object())
                         : jsonrpc_error(request->id, JSONRPC_NO_METHOD, "Method not found"),
                     e);
}

static bool is_answer(const struct mcp_client *client, const struct jsonrpc_message *message) {
    /* Some servers refuse the probe, their first message, without its id. */
    if (message->kind == JSONRPC_ERROR && (!message->id || json_is_null(message->id))) {
        return !client->version && client->is_stateless;
    }
    return message->kind != JSONRPC_NOTIFICATION && json_is_number(message->id) &&
           json_number_value(message->id) == (double)client->last_id;
}

static int await_answer(struct exchange *exchange, struct err *e) {
    const struct mcp_wait *wait = exchange->wait;
    struct peer *peer = exchange->client->peer;

    for (;;) {
        SCOPED(jsonrpc_message) struct jsonrpc_message message = {0};
        int64_t deadline_ms = exchange->deadline_ms + asking_ms(wait);

        if (clock_now_ms() >= deadline_ms) {
            return err_set(e, -ETIMEDOUT, "it did not answer within %g s",
                           (double)exchange->limit_ms / 1000);
        }
        int r = peer_receive(peer, wait->vigil, deadline_ms, wait->cancel, &message, e);
        if (r > 0 && message.kind == JSONRPC_REQUEST) {
            r = serve(peer, &message, e);
        } else if (r > 0 && is_answer(exchange->client, &message)) {
            exchange->answer = json_incref(message.body);
            return message.kind == JSONRPC_RESULT
                       ? 0
                       : err_set(e, REFUSED, "it answered with the error %g: %.*s",
                                 json_number_value(json_object_get(message.body, "code")),
                                 SPAN_ARG(utf8_head(json_get_span(message.body, "message"), 700)));
        }
        if (r < 0) {
            return r;
        }
    }
}

/* Takes `params`. */
static int ask(struct exchange *exchange, const char *method, json_t *params, struct err *e) {
    struct mcp_client *client = exchange->client;

    json_decref(json_take(&exchange->answer));
    if (client->is_stateless) {
        json_object_set_new(params, "_meta",
                            json_pack("{s:s, s:{}, s:o}", MCP_META "protocolVersion",
                                      client->version ? client->version : *mcp_stateless_versions,
                                      MCP_META "clientCapabilities", MCP_META "clientInfo",
                                      mcp_our_name()));
    }
    if (peer_send(client->peer, jsonrpc_request(++client->last_id, method, params), e) < 0) {
        return e->code;
    }
    int r = await_answer(exchange, e);
    if (client->version && (r == -ETIMEDOUT || cancel_is_cause(r))) {
        json_t *which = json_pack("{s:I}", "requestId", client->last_id);
        peer_send(client->peer, jsonrpc_notification(MCP_CANCELLED, which), &(struct err){0});
    }
    return r;
}

static int refuse_version(const json_t *offered, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(200);

    json_write(&text, offered ? offered : json_null());
    return err_set(e, -EPROTONOSUPPORT,
                   "it speaks no version of the protocol that this hutch knows, but %s",
                   buf_text(&text));
}

static bool is_version_refusal(const struct exchange *exchange, int code) {
    return code == REFUSED &&
           json_integer_value(json_object_get(exchange->answer, "code")) == MCP_UNSUPPORTED_VERSION;
}

/* Leaves the version unset if a handshake is worth trying. */
static int probe(struct exchange *exchange, struct err *e) {
    struct mcp_client *client = exchange->client;

    client->is_stateless = true;
    int r = ask(exchange, "server/discover", json_object(), e);
    bool is_refusal = is_version_refusal(exchange, r);
    const json_t *offered =
        is_refusal ? json_object_get(json_object_get(exchange->answer, "data"), "supported")
                   : json_object_get(exchange->answer, "supportedVersions");

    client->version = r == 0 ? mcp_choose_version(mcp_stateless_versions, offered) : NULL;
    if (!client->version && json_array_size(offered) > 0 &&
        !mcp_choose_version(mcp_handshake_versions, offered)) {
        return refuse_version(offered, e);
    }
    return r;
}

static int shake_hands(struct exchange *exchange, struct err *e) {
    struct mcp_client *client = exchange->client;

    client->is_stateless = false;
    int r = ask(exchange, "initialize",
                json_pack("{s:s, s:{}, s:o}", "protocolVersion", *mcp_handshake_versions,
                          "capabilities", "clientInfo", mcp_our_name()),
                e);
    if (r < 0) {
        return r;
    }
    const json_t *offered = json_object_get(exchange->answer, "protocolVersion");
    client->version = mcp_choose_version(mcp_handshake_versions, offered);
    return client->version
               ? peer_send(client->peer, jsonrpc_notification("notifications/initialized", NULL), e)
               : refuse_version(offered, e);
}

static int negotiate(struct exchange *exchange, struct err *e) {
    struct mcp_client *client = exchange->client;
    int64_t deadline_ms = exchange->deadline_ms;

    exchange->deadline_ms -= exchange->limit_ms - MIN(exchange->limit_ms / 3, PROBE_MS);
    int probed = client->shuns_probe ? 0 : probe(exchange, e);
    exchange->deadline_ms = deadline_ms;
    if (client->version || (probed < 0 && probed != REFUSED && probed != -ETIMEDOUT)) {
        return probed;
    }
    int r = shake_hands(exchange, e);
    if (r == REFUSED && probed == -ETIMEDOUT) {
        /* It was only slow to start, and has taken the probe for our choice. */
        struct err refusal = *e;
        r = probe(exchange, e);
        if (!client->version && (r == 0 || r == REFUSED)) {
            *e = refusal;
            return e->code;
        }
    }
    return r;
}

/* Early SDKs die of a method that they do not know, some only once the next message comes. */
static int launch_and_negotiate(struct exchange *exchange, struct err *e) {
    struct mcp_client *client = exchange->client;

    int r = mcp_launch(client, exchange->wait->sandbox, e) < 0 ? e->code : negotiate(exchange, e);
    if (r != -EPIPE || client->shuns_probe) {
        return r;
    }
    mcp_stop(client);
    client->shuns_probe = true;
    r = launch_and_negotiate(exchange, e);
    client->shuns_probe = r == 0;
    return r;
}

static int greet(struct mcp_client *client, const struct mcp_wait *wait, struct err *e) {
    SCOPED(exchange)
    struct exchange exchange = exchange_begin(client, wait, client->start_timeout_ms);

    if (client->version) {
        return 0;
    }
    if (launch_and_negotiate(&exchange, e) < 0) {
        if (e->code == -ETIMEDOUT) {
            err_set(e, e->code, "%s, its start_timeout", e->msg);
        }
        client->version = NULL;
        return e->code;
    }
    const json_t *capabilities = json_object_get(exchange.answer, "capabilities");
    struct span text = span_trim(json_get_span(exchange.answer, "instructions"));
    text = utf8_head(text, INSTRUCTIONS_BYTES);
    client->has_tools = json_object_get(capabilities, "tools") != NULL;
    if (!client->instructions && text.len > 0) {
        client->instructions = xmemdup(text.ptr, text.len);
    }
    return 0;
}

/* Stops a server that is of no more use. */
static int settle(struct mcp_client *client, int code, struct err *e) {
    bool is_well = client->version && (code == 0 || code == REFUSED || cancel_is_cause(code));

    client->timeouts = code == -ETIMEDOUT ? client->timeouts + 1 : 0;
    if (is_well || (client->version && code == -ETIMEDOUT && client->timeouts < TIMEOUTS_MAX)) {
        return code;
    }
    if (client->peer && !sandbox_is_fatal(code)) {
        peer_quote(client->peer, e);
    }
    mcp_stop(client);
    return code;
}

static int list_pages(struct exchange *exchange, json_t *tools, struct err *e) {
    json_t *cursor = NULL;
    size_t bytes = 0;

    for (unsigned page = 0; page < PAGES_MAX; page++) {
        int r = ask(exchange, "tools/list", json_pack("{s:O*}", "cursor", cursor), e);
        if (r < 0) {
            return r == REFUSED && !exchange->client->has_tools ? 0 : r;
        }
        json_array_extend(tools, json_object_get(exchange->answer, "tools"));
        bytes += json_dumpb(exchange->answer, NULL, 0, JSON_COMPACT);
        if (json_array_size(tools) > MCP_TOOLS_MAX || bytes > LIST_BYTES) {
            break;
        }
        cursor = json_object_get(exchange->answer, "nextCursor");
        if (json_string_length(cursor) == 0) {
            return 0;
        }
    }
    return err_set(e, -E2BIG, "its list goes on beyond %d tools, %d pages or %zu MiB",
                   MCP_TOOLS_MAX, PAGES_MAX, LIST_BYTES / MIB);
}

int mcp_list_tools(struct mcp_client *client, const struct mcp_wait *wait, json_t *tools,
                   struct err *e) {
    int r = greet(client, wait, e);
    SCOPED(exchange)
    struct exchange exchange = exchange_begin(client, wait, client->start_timeout_ms);

    return settle(client, r < 0 ? r : list_pages(&exchange, tools, e), e);
}

/* A stateless server may hand back its state, and ask to be called again with it. */
static int call_rounds(struct exchange *exchange, const char *name, const json_t *arguments,
                       struct err *e) {
    for (unsigned round = 0; round < ROUNDS_MAX; round++) {
        json_t *params =
            json_pack("{s:s, s:O, s:O*}", "name", name, "arguments", arguments, "requestState",
                      json_object_get(exchange->answer, "requestState"));
        if (ask(exchange, "tools/call", params, e) < 0) {
            return e->code;
        }
        if (!span_is(json_get_span(exchange->answer, "resultType"), "input_required")) {
            return 0;
        }
        if (json_object_size(json_object_get(exchange->answer, "inputRequests")) > 0) {
            break;
        }
    }
    return err_set(e, REFUSED, "it asks for input that hutch cannot give");
}

int mcp_call_tool(struct mcp_client *client, const struct mcp_wait *wait, const char *name,
                  const json_t *arguments, json_t **result, struct err *e) {
    int r = greet(client, wait, e);
    SCOPED(exchange) struct exchange exchange = exchange_begin(client, wait, client->timeout_ms);

    r = settle(client, r < 0 ? r : call_rounds(&exchange, name, arguments, e), e);
    if (r == 0) {
        *result = json_take(&exchange.answer);
    }
    return r;
}
