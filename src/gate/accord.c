#include "gate/accord.h"

static const char *const mode_names[] = {[NETWORK_ASK] = "ask",
                                         [NETWORK_NONE] = "none",
                                         [NETWORK_OPEN] = "open",
                                         [NETWORK_EXTERNAL] = "external"};

static const char *mode_name(uint32_t mode) {
    return mode < COUNT(mode_names) ? mode_names[mode] : "?";
}

static const struct secret_spec *find_secret(const struct gate_spec *gate,
                                             const struct secret_spec *wanted) {
    for (const struct secret_spec *s = gate->secrets; s < gate->secrets + gate->secret_count; s++) {
        if (strcmp(s->name, wanted->name) == 0 && strcmp(s->hosts, wanted->hosts) == 0) {
            return s;
        }
    }
    return NULL;
}

static int check_secrets(const struct gate_spec *running, const struct gate_spec *wished,
                         struct err *e) {
    for (size_t i = 0; i < wished->secret_count; i++) {
        const struct secret_spec *wanted = &wished->secrets[i];
        const struct secret_spec *held = find_secret(running, wanted);
        if (!held) {
            return err_set(e, ACCORD_REFUSED, "without --secret %s@%s", wanted->name,
                           wanted->hosts);
        }
        if (strcmp(held->value, wanted->value) != 0) {
            return err_set(e, ACCORD_REFUSED, "with another value of the secret $%s", wanted->name);
        }
    }
    return 0;
}

static bool has_port(const struct gate_spec *gate, struct port_spec wanted) {
    for (const struct port_spec *p = gate->ports; p < gate->ports + gate->port_count; p++) {
        if (p->port == wanted.port && (wanted.host_port == 0 || p->host_port == wanted.host_port)) {
            return true;
        }
    }
    return false;
}

static bool same_proxy(const struct proxy_spec *a, const struct proxy_spec *b) {
    return strcmp(a->http, b->http) == 0 && strcmp(a->https, b->https) == 0 &&
           (!*a->https || strcmp(a->bypass, b->bypass) == 0);
}

int accord_check(const struct gate_spec *running, const struct wish *wish, struct err *e) {
    const struct gate_spec *wished = &wish->gate;

    if (wish->names_mode && wished->mode != running->mode) {
        return err_set(e, ACCORD_REFUSED, "with --net %s, not --net %s", mode_name(running->mode),
                       mode_name(wished->mode));
    }
    if (check_secrets(running, wished, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < wished->rules.count; i++) {
        const char *rule = wished->rules.items[i];
        if (!strv_has(&running->rules, rule)) {
            return err_set(e, ACCORD_REFUSED, "without --%s %s, which `hutch net` can add",
                           *rule == '!' ? "deny" : "allow", rule + (*rule == '!'));
        }
    }
    for (size_t i = 0; i < wished->port_count; i++) {
        if (!has_port(running, wished->ports[i])) {
            return err_set(e, ACCORD_REFUSED, "without --publish %u:%u", wished->ports[i].host_port,
                           wished->ports[i].port);
        }
    }
    if (wish->names_proxy && !same_proxy(&running->proxy, &wished->proxy)) {
        return err_set(e, ACCORD_REFUSED, "with another --proxy or --no-proxy");
    }
    if (*wished->ca_file && strcmp(wished->ca_file, running->ca_file) != 0) {
        return err_set(e, ACCORD_REFUSED, "without --ca-file %s", wished->ca_file);
    }
    return 0;
}

struct gate_spec accord_conceal(const struct gate_spec *running) {
    struct gate_spec shown = *running;

    shown.proxy = (struct proxy_spec){0};
    for (size_t i = 0; i < shown.secret_count; i++) {
        shown.secrets[i].value = NULL;
    }
    return shown;
}

void accord_list_excess(const struct gate_spec *running, const struct gate_spec *wished,
                        struct buf *out) {
    if (running->mode == NETWORK_OPEN && wished->mode != NETWORK_OPEN) {
        buf_add_text(out, " --net open");
    }
    for (size_t i = 0; i < running->rules.count && running->mode != NETWORK_NONE; i++) {
        const char *rule = running->rules.items[i];
        if (*rule != '!' && !strv_has(&wished->rules, rule)) {
            buf_printf(out, " --allow %s", rule);
        }
    }
    for (size_t i = 0; i < running->secret_count; i++) {
        const struct secret_spec *secret = &running->secrets[i];
        if (!find_secret(wished, secret)) {
            buf_printf(out, " --secret %s@%s", secret->name, secret->hosts);
        }
    }
    for (const struct port_spec *p = running->ports; p < running->ports + running->port_count;
         p++) {
        if (!has_port(wished, *p)) {
            buf_printf(out, " --publish %u:%u", p->host_port, p->port);
        }
    }
}
