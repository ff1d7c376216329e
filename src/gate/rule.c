#include "gate/rule.h"

#define SHOWN(text) SPAN_ARG(span_head(text, 100))

static bool parse_ports(struct span text, struct rule *rule) {
    struct span first = text;

    if (span_is(text, "*")) {
        rule->first_port = 1;
        rule->last_port = UINT16_MAX;
        return true;
    }
    bool is_range = memchr(text.ptr, '-', text.len) && span_split(&text, '-', &first);
    return target_parse_port(first, &rule->first_port) &&
           target_parse_port(is_range ? text : first, &rule->last_port) &&
           rule->first_port <= rule->last_port;
}

/* Takes ":PORTS" off the end, if it is there. The colons of a bare IPv6 address are its own. */
static bool split_ports(struct span *text, struct span *ports) {
    const char *colon = memrchr(text->ptr, ':', text->len);
    struct span before = span_head(*text, colon ? (size_t)(colon - text->ptr) : 0);

    if (!colon || (memchr(before.ptr, ':', before.len) && !memchr(before.ptr, ']', before.len) &&
                   !memchr(before.ptr, '/', before.len))) {
        return false;
    }
    *ports = span_after(*text, before.len + 1);
    *text = before;
    return true;
}

/* "10.1" and "010.0.0.1" are addresses, but not the ones that most people would take them for. */
static bool is_plainly_written(struct span text, const struct target *address) {
    return memchr(text.ptr, ':', text.len) || span_is(text, address->host);
}

static bool parse_hosts(struct span text, struct rule *rule) {
    struct span host = text;
    uint64_t bits = 0;

    if (span_is(text, "*")) {
        rule->kind = RULE_ANY;
        return true;
    }
    if (span_skip(&text, "*.")) {
        rule->kind = RULE_BELOW;
        return target_set_host(&rule->base, text) && !rule->base.is_address;
    }
    bool has_bits = memchr(text.ptr, '/', text.len) && span_split(&text, '/', &host);
    if (!target_set_host(&rule->base, host)) {
        return false;
    }
    if (!rule->base.is_address) {
        rule->kind = RULE_NAME;
        return !has_bits;
    }
    unsigned most = memchr(host.ptr, ':', host.len) ? 128 : 32;
    if (has_bits && (!span_number(text, 10, &bits) || bits > most)) {
        return false;
    }
    rule->kind = RULE_RANGE;
    rule->bits = has_bits ? 128 - most + (unsigned)bits : 128;
    return is_plainly_written(host, &rule->base);
}

int rule_parse(struct span text, struct rule *out, struct err *e) {
    struct span hosts = span_trim(text), ports;
    struct rule rule = {.denies = span_skip(&hosts, "!")};

    if (memmem(text.ptr, text.len, "://", 3)) {
        return err_set(e, -EINVAL, "\"%.*s\" is a URL; give its host alone, as in example.com",
                       SHOWN(text));
    }
    if (memchr(text.ptr, ',', text.len)) {
        return err_set(e, -EINVAL, "\"%.*s\" is a list; give each host by itself", SHOWN(text));
    }
    bool has_ports = split_ports(&hosts, &ports);
    if ((has_ports || rule.denies) && !parse_ports(has_ports ? ports : span_of("*"), &rule)) {
        return err_set(e, -EINVAL,
                       "\"%.*s\" has no port after its colon; write one from 1 to 65535, a range "
                       "such as 8000-8999, or *",
                       SHOWN(text));
    }
    if (!parse_hosts(hosts, &rule)) {
        return err_set(e, -EINVAL,
                       "\"%.*s\" is no host; write example.com, *.example.com, 10.1.2.3, "
                       "10.0.0.0/8 or [fd00::1], with :PORT if need be, and names in ASCII (xn--)",
                       SHOWN(text));
    }
    *out = rule;
    return 0;
}

static bool is_below(const char *name, const char *parent) {
    size_t len = strlen(name), parent_len = strlen(parent);

    return len > parent_len && name[len - parent_len - 1] == '.' &&
           span_ends(span_of(name), parent);
}

/* ::/0 holds the mapped form of every IPv4 address, but does not mean them. */
static bool is_in_range(const struct address *address, const struct rule *rule) {
    uint32_t ipv4;

    return address_within(address, &rule->base.address, rule->bits) &&
           (rule->bits >= 96 || !address_to_ipv4(address, &ipv4));
}

bool rule_matches(const struct rule *rule, const struct target *target) {
    uint16_t port = target->port;

    if (rule->first_port ? port < rule->first_port || port > rule->last_port
                         : port != 80 && port != 443) {
        return false;
    }
    switch (rule->kind) {
    case RULE_NAME:
        return strcmp(target->host, rule->base.host) == 0;
    case RULE_BELOW:
        return !target->is_address && is_below(target->host, rule->base.host);
    case RULE_RANGE:
        return target->is_address && is_in_range(&target->address, rule);
    case RULE_ANY:
        break;
    }
    return true;
}
