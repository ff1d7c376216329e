#include "front/traffic.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "core/mem.h"
#include "front/refusals.h"
#include "front/report.h"

struct traffic {
    json_t *targets;
    struct buf table;
    bool has_commands; /* as in struct refusals */
    uint64_t unlisted; /* connections that found no room in the log */
};

static void traffic_drop(struct traffic *traffic) {
    json_decref(traffic->targets);
    buf_drop(&traffic->table);
}

static const char *outcome_name(uint32_t outcome) {
    static const char *const names[] = {[GATE_ALLOWED] = "allowed",
                                        [GATE_BLOCKED] = "blocked",
                                        [GATE_FAILED] = "failed",
                                        [GATE_ASKING] = "asking"};

    return outcome < COUNT(names) ? names[outcome] : "unknown";
}

static void add_object(json_t *targets, const struct gate_record *record) {
    json_t *object = report_record(record);

    json_object_update_new(object, json_pack("{s:s, s:I, s:I, s:I, s:I}", "outcome",
                                             outcome_name(record->outcome), "connections",
                                             (json_int_t)record->count, "sent_bytes",
                                             (json_int_t)record->sent_bytes, "received_bytes",
                                             (json_int_t)record->received_bytes, "last_time",
                                             (json_int_t)record->last_time_s));
    json_array_append_new(targets, object);
}

static void add_row(struct buf *table, const struct gate_record *record, bool has_commands) {
    SCOPED(mem) char *flag = *record->cure ? refusals_cure(record->cure, has_commands) : NULL;
    time_t when = (time_t)record->last_time_s;
    char clock[sizeof "23:59:59"] = "";
    struct tm local;

    if (localtime_r(&when, &local)) {
        strftime(clock, sizeof clock, "%H:%M:%S", &local);
    }
    buf_printf(table, "%-8s  %-7s  %-32s %5" PRIu64 "x  ", clock, outcome_name(record->outcome),
               RECORD_TARGET(record), record->count);
    if (record->outcome == GATE_ALLOWED) {
        buf_printf(table, "%s sent, %s received\n", TEXT_SIZE(record->sent_bytes),
                   TEXT_SIZE(record->received_bytes));
    } else {
        buf_printf(table, "%s%s%s\n", record->reason, flag ? "; " : "", flag ? flag : "");
    }
}

static void add_record(void *context, const struct gate_record *record) {
    struct traffic *traffic = context;

    if (*record->host) {
        add_object(traffic->targets, record);
        add_row(&traffic->table, record, traffic->has_commands);
    } else {
        traffic->unlisted += record->count;
    }
}

static int read_log(const char *socket_path, struct traffic *traffic, const struct cancel *cancel,
                    struct err *e) {
    struct observer observer = {add_record, NULL, traffic};

    if (gate_call(socket_path, (struct gate_command){GATE_LOG},
                  (struct gate_reader){gate_pass_record, &observer}, cancel, e) < 0) {
        return e->code;
    }
    if (traffic->unlisted > 0) {
        buf_printf(&traffic->table, "and %" PRIu64 " connections that found the log full\n",
                   traffic->unlisted);
    }
    return 0;
}

int traffic_add_table(const char *socket_path, struct buf *out, const struct cancel *cancel,
                      struct err *e) {
    SCOPED(traffic) struct traffic traffic = {json_array(), BUF_INIT(buf_room(out)), true};

    if (read_log(socket_path, &traffic, cancel, e) < 0) {
        return err_wrap(e, "read the sandbox's log");
    }
    buf_add(out, buf_span(&traffic.table));
    return 0;
}

static bool print_json(const struct running_sandbox *sandbox, const struct traffic *traffic) {
    static const char *const modes[] = {[NETWORK_ASK] = "ask",
                                        [NETWORK_NONE] = "none",
                                        [NETWORK_OPEN] = "open",
                                        [NETWORK_EXTERNAL] = "external"};
    json_t *ports = json_array();

    for (size_t i = 0; i < sandbox->ports.count; i++) {
        json_array_append_new(ports, json_text_of(sandbox->ports.items[i]));
    }
    SCOPED(json)
    json_t *all =
        json_pack("{s:o, s:s, s:o, s:O, s:I}", "id", json_text_of(sandbox->id), "mode",
                  sandbox->mode < COUNT(modes) ? modes[sandbox->mode] : "unknown", "published",
                  ports, "targets", traffic->targets, "unlisted", (json_int_t)traffic->unlisted);
    return report_print(all);
}

static bool print_table(const struct running_sandbox *sandbox, struct traffic *traffic) {
    struct console console = console_open(false);

    for (size_t i = 0; i < sandbox->ports.count; i++) {
        console_line(&console, STYLE_DIM, "hutch: published: 127.0.0.1:%s",
                     sandbox->ports.items[i]);
    }
    if (sandbox->mode == NETWORK_EXTERNAL) {
        console_line(&console, STYLE_DIM,
                     "hutch: sandbox %s has its own network, which hutch does not see",
                     sandbox->id);
    } else if (traffic->table.len == 0) {
        console_line(&console, STYLE_DIM, "hutch: sandbox %s has tried to reach nothing yet",
                     sandbox->id);
    }
    return console_write(&console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&traffic->table));
}

int traffic_print(const struct running_sandbox *sandbox, bool as_json, const struct cancel *cancel,
                  struct err *e) {
    SCOPED(traffic) struct traffic traffic = {json_array(), BUF_INIT(64 * MIB)};

    if (read_log(sandbox->socket_path, &traffic, cancel, e) < 0) {
        return err_wrap(e, "read the log of sandbox %s", sandbox->id);
    }
    bool printed = as_json ? print_json(sandbox, &traffic) : print_table(sandbox, &traffic);
    return printed ? 0 : err_set(e, -EPIPE, "cannot write the log to stdout");
}
