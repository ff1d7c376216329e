#include "config/network.h"
#include "core/mem.h"
#include "front/slash_private.h"
#include "front/traffic.h"
#include "gate/rule.h"
#include "session/aside.h"

#define PATIENCE_MS 10000

static int show_log(struct session *session, struct buf *out, const struct cancel *cancel,
                    struct err *e) {
    const struct gate_spec *gate = project_network(&session->project, session->sandbox);
    SCOPED(strv) struct strv rules = {0};

    strv_add_all(&rules, &gate->rules);
    strv_add_all(&rules, &session->logbook.rules);
    struct gate_spec now = {
        .mode = gate->mode, .has_cluster_network = gate->has_cluster_network, .rules = rules};
    buf_printf(out, "Network: %s.\n", network_summary(&now, session->agent.sink.ask != NULL));
    if (gate->mode == NETWORK_EXTERNAL) {
        return 0;
    }
    size_t lead = out->len;
    if (traffic_add_table(session->sandbox->started.socket_path, out, cancel, e) < 0) {
        return e->code;
    }
    buf_add_text(out, out->len == lead ? "The sandbox has tried to reach nothing yet.\n" : "");
    return 0;
}

static const char *find_denial(const struct strv *rules, const struct target *target) {
    struct rule rule;

    for (size_t i = 0; i < rules->count; i++) {
        if (rule_parse(span_of(rules->items[i]), &rule, &(struct err){0}) == 0 && rule.denies &&
            rule_matches(&rule, target)) {
            return rules->items[i];
        }
    }
    return NULL;
}

/* What denies always wins, so to say "allowed" of such a host would mislead. */
static int check_allowance(const struct session *session, const char *text, struct err *e) {
    const struct gate_spec *gate = project_network(&session->project, session->sandbox);
    struct rule rule;

    if (gate->mode == NETWORK_NONE) {
        return err_set(e, -EPERM,
                       "the network is off, which no rule changes; start again with --net ask");
    }
    if (rule_parse(span_of(text), &rule, e) < 0) {
        return e->code;
    }
    rule.base.port = rule.first_port ? rule.first_port : 443;
    const char *denial = find_denial(&gate->rules, &rule.base);
    denial = denial ? denial : find_denial(&session->logbook.rules, &rule.base);
    if (denial && (rule.kind == RULE_NAME || rule.bits == 128)) {
        return err_set(e, -EPERM, "%s is denied, and that holds until the conversation ends",
                       denial + 1);
    }
    return 0;
}

/* The logbook hands them on to a sandbox that replaces this one, even if the keeper is killed. */
static int add_rules(struct session *session, const struct strv *rules, struct buf *out,
                     const struct cancel *cancel, struct err *e) {
    for (size_t i = 0; i < rules->count; i++) {
        if (!network_rule_denies(rules->items[i]) &&
            check_allowance(session, rules->items[i], e) < 0) {
            return e->code;
        }
    }
    for (size_t i = 0; i < rules->count; i++) {
        const char *rule = rules->items[i];
        bool denies = network_rule_denies(rule);
        if (gate_call(session->sandbox->started.socket_path,
                      (struct gate_command){GATE_ADD_RULE, rule}, (struct gate_reader){0}, cancel,
                      e) < 0) {
            return err_wrap(e, "add %s", rule);
        }
        strv_add(&session->logbook.rules, rule);
        buf_printf(out, "The sandbox now %s %s.\n", denies ? "denies" : "allows", rule + denies);
    }
    return 0;
}

static int run(struct session *session, const char *operands, struct slash_reply *reply,
               const struct cancel *cancel, struct err *e) {
    SCOPED(strv) struct strv words = {0};
    SCOPED(strv) struct strv rules = {0};

    if (slash_words(operands, &words, e) < 0) {
        return e->code;
    }
    const char *verb = words.count > 0 ? *words.items : "log";
    struct strv hosts = strv_after(words, 1);
    bool is_rule = strcmp(verb, "allow") == 0 || strcmp(verb, "deny") == 0;
    if (is_rule ? hosts.count == 0 : strcmp(verb, "log") != 0 || hosts.count > 0) {
        return slash_refuse(&slash_net, e);
    }
    SCOPED(mem) char *source = xasprintf("/net %s", verb);
    if ((is_rule && network_read_rules(session->project.asked, &hosts, strcmp(verb, "deny") == 0,
                                       source, &rules, e) < 0) ||
        aside_revive(session, cancel, e) < 0) {
        return e->code;
    }
    struct cancel patient = cancel_within(cancel, PATIENCE_MS);
    return is_rule ? add_rules(session, &rules, &reply->text, &patient, e)
                   : show_log(session, &reply->text, &patient, e);
}

const struct slash slash_net = {"net", "[allow|deny HOST...]",
                                "show what was reached and refused, or add a rule", run};
