#include "session/network.h"

#include "base/roots.h"
#include "base/text.h"
#include "config/network.h"
#include "config/proxy.h"
#include "core/mem.h"

#define PLACEHOLDER_PREFIX "hutch-secret-"
#define PLACEHOLDER_RANDOM 24

void network_drop(struct network *network) {
    strv_drop(&network->placeholders);
    strv_drop(&network->texts);
    buf_drop(&network->company_roots);
    free(network->hindrance);
}

static const char *keep(struct network *network, struct span text) {
    strv_push(&network->texts, xmemdup(text.ptr, text.len));
    return network->texts.items[network->texts.count - 1];
}

static int read_secret(const struct settings *settings, const char *name, struct span *out,
                       struct err *e) {
    const char *text = strv_getenv(&settings->secret_values, name);
    struct span value = span_trim(span_of(text ? text : ""));

    if (value.len == 0) {
        return err_set(e, -EINVAL, "$%s is %s here; export it first", name,
                       text ? "empty" : "not set");
    }
    for (size_t i = 0; i < value.len; i++) {
        if ((unsigned char)value.ptr[i] < ' ' || (unsigned char)value.ptr[i] > '~') {
            return err_set(e, -EINVAL,
                           "$%s must be one line of printable ASCII, to go in an HTTP header",
                           name);
        }
    }
    if (value.len < SECRET_LENGTH_MIN) {
        return err_set(e, -EINVAL,
                       "$%s has fewer than %d characters, so masking it would garble ordinary "
                       "text. Use a longer one, or hand it in with --env",
                       name, SECRET_LENGTH_MIN);
    }
    if (value.len > SECRET_LENGTH_MAX) {
        return err_set(e, -EINVAL, "$%s has more than %d characters, too many for an HTTP header",
                       name, SECRET_LENGTH_MAX);
    }
    *out = value;
    return 0;
}

int network_check_kept_out(const struct gate_spec *gate, const char *what, const char *text,
                           struct err *e) {
    for (size_t i = 0; text && i < gate->secret_count; i++) {
        if (strstr(text, gate->secrets[i].value)) {
            return err_set(e, -EINVAL,
                           "%s holds the value of the secret $%s, which lets it into the sandbox. "
                           "Have the shell inside expand it, as in: sh -c 'echo $%s'",
                           what, gate->secrets[i].name, gate->secrets[i].name);
        }
    }
    return 0;
}

static int check_ways_in(const struct settings *settings, const struct strv *env,
                         const struct gate_spec *gate, struct err *e) {
    for (size_t i = 0; i < gate->secret_count; i++) {
        const char *name = gate->secrets[i].name;
        if (strv_has(&settings->env, name) || strv_getenv(env, name)) {
            return err_set(e, -EINVAL, "%s is given to both --secret and --env; keep one", name);
        }
    }
    for (size_t i = 0; i < env->count; i++) {
        const char *equals = strchr(env->items[i], '=');
        SCOPED(mem)
        char *what = xasprintf("--env %.*s", (int)(equals - env->items[i]), env->items[i]);
        if (network_check_kept_out(gate, what, equals + 1, e) < 0) {
            return e->code;
        }
    }
    return network_check_kept_out(gate, "--setup", settings->setup, e) < 0
               ? e->code
               : network_check_kept_out(gate, "--check", settings->check, e);
}

static const char *placeholder_of(struct network *network, const char *name) {
    char text[sizeof PLACEHOLDER_PREFIX + PLACEHOLDER_RANDOM] = PLACEHOLDER_PREFIX;

    if (!strv_getenv(&network->placeholders, name)) {
        text_random_id(text + strlen(PLACEHOLDER_PREFIX), PLACEHOLDER_RANDOM + 1);
        strv_setenv(&network->placeholders, name, text);
    }
    return strv_getenv(&network->placeholders, name);
}

static int resolve_secrets(const struct settings *settings, const struct strv *env,
                           struct network *network, struct gate_spec *gate, struct err *e) {
    if (settings->secrets.count > GATE_SECRETS_MAX) {
        return err_set(e, -E2BIG, "--secret may be given %d times at most", GATE_SECRETS_MAX);
    }
    for (size_t i = 0; i < settings->secrets.count; i++) {
        struct secret_spec *secret = &gate->secrets[gate->secret_count++];
        struct span hosts = span_of(settings->secrets.items[i]), name, value = span_of("");

        span_split(&hosts, '@', &name);
        secret->name = keep(network, name);
        if (read_secret(settings, secret->name, &value, e) < 0) {
            return err_wrap(e, "--secret");
        }
        secret->value = keep(network, value);
        secret->hosts = keep(network, span_trim(hosts));
        secret->placeholder = placeholder_of(network, secret->name);
        strv_add(&gate->rules, secret->hosts);
    }
    return check_ways_in(settings, env, gate, e);
}

static int add_port(struct gate_spec *gate, struct port_spec wanted, struct err *e) {
    for (const struct port_spec *port = gate->ports; port < gate->ports + gate->port_count;
         port++) {
        if (port->host_port == wanted.host_port && port->port == wanted.port) {
            return 0;
        }
        if (port->host_port == wanted.host_port && wanted.host_port != 0) {
            return err_set(e, -EINVAL, "--publish: port %u here cannot lead to both %u and %u",
                           wanted.host_port, port->port, wanted.port);
        }
    }
    if (gate->port_count == GATE_PORTS_MAX) {
        return err_set(e, -E2BIG, "--publish takes %d ports at most", GATE_PORTS_MAX);
    }
    gate->ports[gate->port_count++] = wanted;
    return 0;
}

static int resolve_ports(const struct settings *settings, struct gate_spec *gate, struct err *e) {
    for (size_t i = 0; i < settings->publish.count; i++) {
        struct port_spec port;
        if (network_parse_port(settings->publish.items[i], &port) && add_port(gate, port, e) < 0) {
            return e->code;
        }
    }
    return 0;
}

bool network_has_allowed_hosts(const struct gate_spec *gate) {
    bool allows = false;

    for (size_t i = 0; i < gate->rules.count; i++) {
        allows |= !network_rule_denies(gate->rules.items[i]);
    }
    return allows && gate->mode != NETWORK_NONE;
}

const char *network_summary(const struct gate_spec *gate, bool can_ask) {
    if (gate->mode == NETWORK_EXTERNAL) {
        return "its own network, which hutch does not limit";
    }
    if (gate->has_cluster_network) {
        return "the cluster's network, which hutch does not limit";
    }
    if (gate->mode != NETWORK_ASK) {
        return gate->mode == NETWORK_OPEN ? "open network" : "no network";
    }
    if (network_has_allowed_hosts(gate)) {
        return can_ask ? "allowed hosts, and others on request" : "allowed hosts only";
    }
    return can_ask ? "network on request" : "no network";
}

/* To go around a proxy that the gate cannot speak to is the user's decision. Until they make it, a
 * sandbox that was given no network runs with none, and any other does not start. */
static int resolve_proxy(const struct settings *settings, struct network *network,
                         struct gate_spec *gate, struct err *e) {
    const struct proxies *proxies = &settings->proxies;
    const struct proxy both[] = {proxies->http, proxies->https};

    for (size_t i = 0; i < COUNT(both); i++) {
        if (!both[i].url || proxy_is_plain(both[i].url)) {
            continue;
        }
        err_set(e, -EINVAL,
                "$%s is not an http:// proxy, the one kind that a sandbox can use. Name one with "
                "--proxy, or go direct with --proxy none",
                both[i].source);
        if (settings->setup || gate->mode == NETWORK_OPEN || network_has_allowed_hosts(gate)) {
            return e->code;
        }
        network->hindrance = gate->mode == NETWORK_NONE ? NULL : xstrdup(e->msg);
        gate->mode = NETWORK_NONE;
        return 0;
    }
    gate->proxy = (struct proxy_spec){proxies->http.url, proxies->https.url, proxies->bypass};
    return 0;
}

static enum network_mode mode_of(const char *name) {
    return name && strcmp(name, "none") == 0   ? NETWORK_NONE
           : name && strcmp(name, "open") == 0 ? NETWORK_OPEN
                                               : NETWORK_ASK;
}

int network_resolve(const struct settings *settings, const struct strv *env,
                    struct network *network, struct gate_spec *gate, struct err *e) {
    network->company_roots = BUF_INIT(ROOTS_MAX);
    if (settings_choose_external(settings)) {
        gate->mode = NETWORK_EXTERNAL;
        return resolve_ports(settings, gate, e);
    }
    gate->mode = mode_of(settings->net);
    gate->has_cluster_network = settings_keep_cluster_network(settings);
    gate->ca_file = settings->ca_file;
    network_spell_out(settings, &settings->allow, false, &gate->rules);
    network_spell_out(settings, &settings->deny, true, &gate->rules);
    if (settings->ca_file && roots_add_file(&network->company_roots, settings->ca_file, e) < 0) {
        return err_wrap(e, "--ca-file");
    }
    if (resolve_secrets(settings, env, network, gate, e) < 0 ||
        resolve_ports(settings, gate, e) < 0) {
        return e->code;
    }
    return resolve_proxy(settings, network, gate, e);
}

struct wish network_wish(const struct settings *settings, const struct gate_spec *gate) {
    return (struct wish){*gate, option_source(OPTION_OF(net), settings) != NULL,
                         settings->proxy != NULL};
}
