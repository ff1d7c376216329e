#include "gate/gate.h"

#include <sys/resource.h>

#include "core/mem.h"
#include "gate/names.h"
#include "gate/passage.h"
#include "gate/ports.h"

/* For operations, published ports, lookups and the runtime. */
#define OTHER_FILES_MAX 320

struct gate {
    struct gatehouse house;
    struct trunk trunk;
    struct names names;
    struct ports ports;
    uv_poll_t sockets;
    bool is_running;
    void (*send)(void *context, const struct frame *frame);
    void *context;
};

static void send_frame(void *owner, const struct frame *frame) {
    struct gate *gate = owner;

    gate->send(gate->context, frame);
}

static void on_line(void *owner, struct line *line, const struct line_opening *opening) {
    struct gate *gate = owner;
    struct target target;

    if (opening->address == 0 && opening->port == 0) {
        passage_start(&gate->house, line, NULL);
    } else if (names_find(&gate->names, opening, &target)) {
        passage_start(&gate->house, line, &target);
    } else {
        line_cut(line);
    }
}

static int add_rule(struct gate *gate, const char *text, struct err *e) {
    struct rule rule;

    if (rule_parse(span_of(text), &rule, e) < 0) {
        return e->code;
    }
    policy_add(&gate->house.policy, &rule);
    return 0;
}

static int prepare(struct gate *gate, const struct gate_spec *spec, struct err *e) {
    static const struct trunk_ops ops = {send_frame, on_line};

    if (trunk_init(&gate->trunk, TRUNK_KEEPER, &ops, gate, e) < 0) {
        return e->code;
    }
    gate->house.spec = spec;
    gate->house.policy.mode =
        spec->is_setting_up && spec->mode != NETWORK_EXTERNAL ? NETWORK_OPEN : spec->mode;
    for (size_t i = 0; i < spec->rules.count; i++) {
        if (add_rule(gate, spec->rules.items[i], e) < 0) {
            return e->code;
        }
    }
    if (spec->secret_count > 0 && authority_new(spec->ca_file, &gate->house.authority, e) < 0) {
        return e->code;
    }
    return ports_listen(&gate->ports, spec, e);
}

int gate_new(const struct gate_spec *spec, const struct notifier *notifier, struct gate **out,
             struct err *e) {
    struct gate *gate = xcalloc(1, sizeof *gate);

    if (prepare(gate, spec, e) < 0) {
        gate_free(gate);
        return e->code;
    }
    for (size_t i = 0; i < gate->ports.count; i++) {
        const struct port_spec *port = &gate->ports.items[i].spec;
        notify(notifier, NOTICE_INFO, "port %u of the sandbox is published at 127.0.0.1:%u",
               port->port, port->host_port);
    }
    *out = gate;
    return 0;
}

void gate_free(struct gate *gate) {
    if (gate) {
        trunk_drop(&gate->trunk);
        ports_drop(&gate->ports);
        names_drop(&gate->names);
        authority_free(gate->house.authority);
        matchers_drop(&gate->house.matchers);
        audience_drop(&gate->house.audience);
        journal_drop(&gate->house.journal);
        policy_drop(&gate->house.policy);
        free(gate);
    }
}

const char *gate_authority(const struct gate *gate) {
    return gate->house.authority ? authority_certificate(gate->house.authority) : "";
}

static void route_port(struct routing *routing, uint32_t port) {
    for (size_t i = 0; i < routing->port_count; i++) {
        if (routing->ports[i] == port) {
            return;
        }
    }
    if (routing->port_count < ROUTING_PORTS_MAX && port != 0 && port != 80 && port != 443) {
        routing->ports[routing->port_count++] = port;
    }
}

static void send_routing(struct gate *gate) {
    const struct policy *policy = &gate->house.policy;
    struct routing routing = {.addresses = policy->mode == NETWORK_OPEN};
    SCOPED(buf) struct buf body = BUF_INIT(FRAME_BODY_MAX);

    for (size_t i = 0; i < policy->count && policy->mode != NETWORK_NONE; i++) {
        const struct rule *rule = &policy->rules[i];
        if (!rule->denies) {
            routing.addresses |= rule->kind == RULE_RANGE || rule->kind == RULE_ANY;
            route_port(&routing, rule->first_port == rule->last_port ? rule->first_port : 0);
        }
    }
    if (routing.addresses || routing.port_count > 0) {
        routing_code(ENCODE_TO(&body), &routing);
        send_frame(gate, &(struct frame){FRAME_CONTROL, TRUNK_CHANNEL, buf_span(&body)});
    }
}

/* While it is dialled, a line may take two descriptors. */
static size_t lines_that_fit(void) {
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t spare = limit.rlim_cur - MIN(limit.rlim_cur / 2, OTHER_FILES_MAX);
    return (size_t)MIN(spare / 2, TRUNK_LINES_MAX);
}

void gate_start(struct gate *gate, uv_loop_t *loop,
                void (*send)(void *context, const struct frame *frame), void *context) {
    gate->is_running = true;
    gate->send = send;
    gate->context = context;
    gate->trunk.lines_max = lines_that_fit();
    gate->house.dialer = dialer_new(loop, &gate->house.policy, &gate->house.spec->proxy);
    if (uv_poll_init(loop, &gate->sockets, gate->trunk.epoll) < 0) {
        abort(); /* one epoll can always watch another */
    }
    gate->sockets.data = gate;
    ports_start(&gate->ports, loop, &gate->trunk);
    send_routing(gate);
}

void gate_stop(struct gate *gate) {
    if (gate->is_running) {
        gate->is_running = false;
        uv_close((uv_handle_t *)&gate->sockets, NULL);
        ports_stop(&gate->ports);
        trunk_drop(&gate->trunk);
        dialer_free(gate->house.dialer);
    }
}

bool gate_take(struct gate *gate, const struct frame *frame) {
    struct naming naming;

    if (frame->channel != TRUNK_CHANNEL) {
        return trunk_take(&gate->trunk, frame);
    }
    return frame->type == FRAME_NOTICE && naming_code(DECODE_FROM(frame->body), &naming) &&
           names_learn(&gate->names, &naming);
}

void gate_settle(struct gate *gate) {
    trunk_settle(&gate->trunk);
}

static void on_sockets(uv_poll_t *sockets, int status, int events) {
    (void)status;
    (void)events;
    trunk_serve(&((struct gate *)sockets->data)->trunk);
}

void gate_pace(struct gate *gate, size_t unsent_bytes) {
    if (!gate->is_running) {
        return;
    }
    if (unsent_bytes > TRUNK_QUEUE_ENOUGH) {
        uv_poll_stop(&gate->sockets);
    } else if (!uv_is_active((uv_handle_t *)&gate->sockets)) {
        uv_poll_start(&gate->sockets, UV_READABLE, on_sockets);
    }
}

void gate_watch(struct gate *gate, struct watcher *watcher) {
    audience_join(&gate->house.audience, watcher);
}

void gate_unwatch(struct gate *gate, struct watcher *watcher) {
    if (audience_leave(&gate->house.audience, watcher)) {
        passages_review(&gate->house);
    }
}

static void on_rules_changed(struct gate *gate) {
    send_routing(gate);
    passages_review(&gate->house);
}

void gate_answer(struct gate *gate, const char *text, enum gate_answer answer) {
    bool is_yes = answer == GATE_ONCE || answer == GATE_ALWAYS;
    struct target target;

    if (!target_parse(span_of(text), 0, &target) ||
        !audience_answer(&gate->house.audience, &target,
                         is_yes ? CONSENT_GIVEN : CONSENT_REFUSED)) {
        return;
    }
    if (answer == GATE_ALWAYS || answer == GATE_NEVER) {
        policy_add(&gate->house.policy,
                   &(struct rule){.kind = target.is_address ? RULE_RANGE : RULE_NAME,
                                  .denies = !is_yes,
                                  .base = target,
                                  .bits = 128,
                                  .first_port = target.port,
                                  .last_port = target.port});
    }
    on_rules_changed(gate);
}

bool gate_is_answered(const struct gate *gate, const char *text) {
    struct target target;

    return target_parse(span_of(text), 0, &target) &&
           audience_has_answered(&gate->house.audience, &target);
}

int gate_add_rule(struct gate *gate, const char *text, struct err *e) {
    if (gate->house.spec->mode == NETWORK_EXTERNAL) {
        return err_set(e, -ENOTSUP, "an external sandbox has its own network, which no rule binds");
    }
    if (add_rule(gate, text, e) < 0) {
        return e->code;
    }
    on_rules_changed(gate);
    return 0;
}

int gate_allow_only(struct gate *gate, const struct strv *rules, struct err *e) {
    if (gate->house.spec->mode != NETWORK_ASK) {
        return err_set(e, -EINVAL, "rules decide only with --net ask");
    }
    for (size_t i = 0; i < rules->count; i++) {
        if (rule_parse(span_of(rules->items[i]), &(struct rule){0}, e) < 0) {
            return e->code;
        }
    }
    policy_revoke(&gate->house.policy);
    for (size_t i = 0; i < rules->count; i++) {
        add_rule(gate, rules->items[i], e);
    }
    on_rules_changed(gate);
    return 0;
}

void gate_end_setup(struct gate *gate) {
    gate->house.policy.mode = gate->house.spec->mode;
    passages_review(&gate->house);
}

const struct journal *gate_journal(const struct gate *gate) {
    return &gate->house.journal;
}

int gate_publish(struct gate *gate, struct port_spec spec, struct err *e) {
    return ports_add(&gate->ports, spec, e);
}

struct gate_status gate_status(const struct gate *gate) {
    struct gate_status status = {.folder = gate->house.spec->folder,
                                 .mode = gate->house.spec->mode};

    for (size_t i = 0; i < gate->ports.count; i++) {
        const struct port_spec *port = &gate->ports.items[i].spec;
        strv_push(&status.ports, xasprintf("%u:%u", port->host_port, port->port));
    }
    return status;
}
