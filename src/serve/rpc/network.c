#include "core/mem.h"
#include "serve/rpc/method.h"

#define PORT_MAX 65535
#define HOSTS_BYTES_MAX (64 * KIB)

json_t *rpc_describe_record(const struct gate_record *record) {
    return json_pack("{s:o, s:i, s:o, s:o}", "host", json_text_of(record->host), "port",
                     (int)record->port, "reason", json_text_of(record->reason), "allow",
                     json_text_of(*record->cure ? record->cure : NULL));
}

/* The latest of a port's listeners counts. */
static bool take_ports(void *ports, struct span body) {
    struct gate_status status = {0};
    bool is_sound = gate_status_code(DECODE_FROM(body), &status);

    for (size_t i = 0; is_sound && i < status.ports.count; i++) {
        struct span inside = span_of(status.ports.items[i]), on_host;
        uint64_t number;
        is_sound = span_split(&inside, ':', &on_host) && span_number(on_host, 10, &number) &&
                   json_object_set_new(ports, inside.ptr, json_integer((json_int_t)number)) == 0;
    }
    strv_drop(&status.ports);
    return is_sound;
}

int rpc_describe_ports(const struct sandbox *sandbox, const struct cancel *cancel, json_t *result,
                       struct err *e) {
    json_object_set_new(result, "ports", json_object());
    return gate_call(sandbox->started.socket_path, (struct gate_command){GATE_STATUS},
                     (struct gate_reader){take_ports, json_object_get(result, "ports")}, cancel, e);
}

/* The keeper's socket is gone with the sandbox. */
static int command_gate(struct rpc_call *call, struct gate_command command,
                        struct gate_reader reader, struct err *e) {
    int r = gate_call(call->sandbox.started.socket_path, command, reader, &call->cancel, e);

    return r == -ENOENT || r == -ECONNREFUSED ? sandbox_explain_loss(&call->sandbox, e)
           : r == -EINVAL                     ? (e->code = RPC_USAGE)
                                              : r;
}

static int publish(struct rpc_call *call, json_t *result, struct err *e) {
    uint64_t port = json_get_count(call->params, "port");
    uint64_t host_port = json_get_count(call->params, "host_port");
    SCOPED(json) json_t *ports = json_object();

    if (port == 0 || port > PORT_MAX || host_port > PORT_MAX) {
        return err_set(e, RPC_USAGE, "publish: a port is from 1 to %d", PORT_MAX);
    }
    SCOPED(mem) char *key = xasprintf("%u", (unsigned)port);
    struct gate_command command = {GATE_PUBLISH, .number = (uint32_t)(host_port << 16 | port)};
    if (command_gate(call, command, (struct gate_reader){take_ports, ports}, e) < 0) {
        return e->code;
    }
    json_object_set(result, "host_port", json_object_get(ports, key));
    return 0;
}

const struct rpc_method rpc_publish = {
    "publish", publish, {{"port", RPC_COUNT, true}, {"host_port", RPC_COUNT}}};

static int allow(struct rpc_call *call, json_t *result, struct err *e) {
    const char *host = json_get_text(call->params, "host");

    (void)result;
    if (*host == '!') {
        return err_set(e, RPC_USAGE, "allow: \"%.60s\" is no host", host);
    }
    return command_gate(call, (struct gate_command){GATE_ADD_RULE, host}, (struct gate_reader){0},
                        e);
}

const struct rpc_method rpc_allow = {"allow", allow, {{"host", RPC_TEXT, true}}};

static int allow_only(struct rpc_call *call, json_t *result, struct err *e) {
    const json_t *hosts = json_object_get(call->params, "hosts");
    SCOPED(buf) struct buf lines = BUF_INIT(HOSTS_BYTES_MAX);

    (void)result;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *host = json_string_value(json_array_get(hosts, i));
        if (*host == '!' || strchr(host, '\n')) {
            return err_set(e, RPC_USAGE, "allow_only: \"%.60s\" is no host", host);
        }
        buf_printf(&lines, "%s\n", host);
    }
    if (lines.overflowed) {
        return err_set(e, RPC_USAGE, "allow_only: the hosts may take %zu KiB", lines.max / KIB);
    }
    return command_gate(call, (struct gate_command){GATE_ALLOW_ONLY, buf_text(&lines)},
                        (struct gate_reader){0}, e);
}

const struct rpc_method rpc_allow_only = {"allow_only", allow_only, {{"hosts", RPC_TEXTS, true}}};

static void add_record(void *records, const struct gate_record *record) {
    json_t *described = rpc_describe_record(record);

    /* clang-format off */
    json_object_update_new(described, json_pack("{s:s, s:I, s:I, s:I}",
        "outcome", record->outcome == GATE_ALLOWED ? "allowed"
                   : record->outcome == GATE_FAILED ? "failed" : "blocked",
        "count", (json_int_t)record->count,
        "sent_bytes", (json_int_t)record->sent_bytes,
        "received_bytes", (json_int_t)record->received_bytes));
    /* clang-format on */
    json_array_append_new(records, described);
}

static int network_log(struct rpc_call *call, json_t *result, struct err *e) {
    json_object_set_new(result, "records", json_array());
    struct observer observer = {add_record, NULL, json_object_get(result, "records")};

    return command_gate(call, (struct gate_command){GATE_LOG},
                        (struct gate_reader){gate_pass_record, &observer}, e);
}

const struct rpc_method rpc_network_log = {"network_log", network_log};
