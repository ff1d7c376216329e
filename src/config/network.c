#include "config/network.h"

#include <unistd.h>

#include "base/text.h"
#include "core/mem.h"
#include "gate/rule.h"

#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define GROUP_CHARACTERS WORD_CHARACTERS "-"

bool network_rule_denies(const char *text) {
    return span_starts(span_trim(span_of(text)), "!");
}

/* The NAME of "@NAME" or "!@NAME". */
static bool names_group(const char *text, struct span *name) {
    *name = span_trim(span_of(text));
    span_skip(name, "!");
    return span_skip(name, "@");
}

static int check_rule(const char *text, struct rule *rule, struct err *e) {
    return rule_parse(span_of(text), rule, e) < 0 ? err_wrap(e, "must name a host") : 0;
}

int network_check_allow(const char *text, struct err *e) {
    struct span name;

    if (!names_group(text, &name)) {
        return check_rule(text, &(struct rule){0}, e);
    }
    if (name.len == 0 || strspn(name.ptr, GROUP_CHARACTERS) < name.len) {
        return err_set(e, -EINVAL, "must name a group as in @python, not \"%s\"", text);
    }
    return 0;
}

int network_check_deny(const char *text, struct err *e) {
    if (network_rule_denies(text)) {
        return err_set(e, -EINVAL, "takes no \"!\": it denies already, and has no exceptions");
    }
    return network_check_allow(text, e);
}

int network_check_member(const char *text, struct err *e) {
    size_t len = strspn(text, GROUP_CHARACTERS);
    struct span inner;

    if (len == 0 || text[len] != '=') {
        return err_set(e, -EINVAL, "must have names made of letters, digits, \"-\" and \"_\"");
    }
    if (names_group(text + len + 1, &inner)) {
        return err_set(e, -EINVAL, "must list hosts, and not another group such as @%.*s",
                       SPAN_ARG(inner));
    }
    return check_rule(text + len + 1, &(struct rule){0}, e);
}

/* Adds the name of each variable that has this value. */
static void find_holders(struct span value, struct strv *names) {
    for (char **entry = environ; *entry; entry++) {
        struct span rest = span_of(*entry), name;
        if (span_split(&rest, '=', &name) && name.len > 0 && !span_equal(name, value) &&
            span_equal(span_trim(rest), value)) {
            strv_push(names, xmemdup(name.ptr, name.len));
        }
    }
}

/* What stands before the "@" may be the value itself, by mistake, and so is never repeated. */
int network_check_secret(const char *text, struct err *e) {
    struct span name = {text, strspn(text, WORD_CHARACTERS)};
    struct rule rule;

    if (name.len == 0 || (*text >= '0' && *text <= '9') || text[name.len] != '@' ||
        strchr(text + name.len + 1, '@')) {
        return err_set(e, -EINVAL,
                       "must be the name of a variable, never its value, and the host that it is "
                       "for, as in GITHUB_TOKEN@api.example.com");
    }
    if (check_rule(text + name.len + 1, &rule, e) < 0) {
        return e->code;
    }
    if (rule.denies || rule.kind == RULE_ANY) {
        return err_set(e, -EINVAL, "must name the host that may have the secret, not \"%s\"",
                       text + name.len + 1);
    }
    SCOPED(mem) char *variable = xmemdup(name.ptr, name.len);
    SCOPED(strv) struct strv holders = {0};
    if (!getenv(variable)) {
        find_holders(name, &holders);
    }
    return holders.count == 0
               ? 0
               : err_set(e, -EINVAL, "was given the value of $%s; write its name, with no \"$\"",
                         *holders.items);
}

bool network_parse_port(const char *text, struct port_spec *out) {
    struct span inside = span_trim(span_of(text)), outside = inside;
    uint16_t host_port = 0, port;

    bool has_both = memchr(inside.ptr, ':', inside.len) && span_split(&inside, ':', &outside);
    if (!target_parse_port(inside, &port) ||
        !((has_both && span_is(outside, "0")) || target_parse_port(outside, &host_port))) {
        return false;
    }
    *out = (struct port_spec){host_port, port};
    return true;
}

int network_check_port(const char *text, struct err *e) {
    if (network_parse_port(text, &(struct port_spec){0})) {
        return 0;
    }
    return err_set(e, -EINVAL,
                   "must be PORT, HOSTPORT:PORT, or 0:PORT for any free port, not \"%s\". It is "
                   "always TCP, on 127.0.0.1",
                   text);
}

void network_note_group(struct settings *settings, const char *rule, const char *source) {
    struct span name;

    if (names_group(rule, &name)) {
        strv_push(&settings->group_uses, xasprintf("%.*s=%s", SPAN_ARG(name), source));
    }
}

static int unknown_group(const struct settings *settings, const char *name, const char *source,
                         struct err *e) {
    SCOPED(strv) struct strv names = {0};
    struct nearest nearest = {.word = name};

    for (size_t i = 0; i < settings->host_groups.count; i++) {
        const char *member = settings->host_groups.items[i];
        strv_push(&names, xmemdup(member, strcspn(member, "=")));
        nearest_offer(&nearest, names.items[i]);
    }
    if (nearest.best) {
        return err_set(e, -EINVAL, "%s: there is no group @%s. Did you mean @%s?", source, name,
                       nearest.best);
    }
    return err_set(e, -EINVAL,
                   "%s: there is no group @%s. List its hosts in your config.toml, under "
                   "[network.groups]: %s = [\"example.com\"]",
                   source, name, name);
}

int network_check_groups(const struct settings *settings, struct err *e) {
    for (size_t i = 0; i < settings->group_uses.count; i++) {
        const char *use = settings->group_uses.items[i];
        SCOPED(mem) char *name = xmemdup(use, strcspn(use, "="));
        if (!strv_getenv(&settings->host_groups, name)) {
            return unknown_group(settings, name, use + strlen(name) + 1, e);
        }
    }
    return 0;
}

static void add_rule(struct strv *rules, struct span text, bool denies) {
    text = span_trim(text);
    denies |= span_skip(&text, "!");
    strv_push(rules, xasprintf("%s%.*s", denies ? "!" : "", SPAN_ARG(text)));
}

void network_spell_out(const struct settings *settings, const struct strv *list, bool denies,
                       struct strv *rules) {
    for (size_t i = 0; i < list->count; i++) {
        struct span group, name;

        if (!names_group(list->items[i], &group)) {
            add_rule(rules, span_of(list->items[i]), denies);
            continue;
        }
        for (size_t j = 0; j < settings->host_groups.count; j++) {
            struct span member = span_of(settings->host_groups.items[j]);
            if (span_split(&member, '=', &name) && span_equal(name, group)) {
                add_rule(rules, member, denies || network_rule_denies(list->items[i]));
            }
        }
    }
}

int network_read_rules(const struct settings *settings, const struct strv *hosts, bool denies,
                       const char *source, struct strv *rules, struct err *e) {
    SCOPED(strv) struct strv mixed = {0};
    struct span group;

    for (size_t i = 0; i < hosts->count; i++) {
        if ((denies ? network_check_deny : network_check_allow)(hosts->items[i], e) < 0) {
            return err_set(e, e->code, "%s %s", source, e->msg);
        }
        SCOPED(mem)
        char *name = names_group(hosts->items[i], &group) ? xmemdup(group.ptr, group.len) : NULL;
        if (name && !strv_getenv(&settings->host_groups, name)) {
            return unknown_group(settings, name, source, e);
        }
    }
    network_spell_out(settings, hosts, denies, &mixed);
    for (int wanted = true; wanted >= false; wanted--) {
        for (size_t i = 0; i < mixed.count; i++) {
            if (network_rule_denies(mixed.items[i]) == wanted) {
                strv_add(rules, mixed.items[i]);
            }
        }
    }
    return 0;
}

void network_take_secrets(struct settings *settings) {
    struct strv *values = &settings->secret_values;
    SCOPED(strv) struct strv holders = {0};

    for (size_t i = 0; i < settings->secrets.count; i++) {
        const char *secret = settings->secrets.items[i];
        SCOPED(mem) char *name = xmemdup(secret, strcspn(secret, "@"));
        const char *value = settings_getenv(settings, name);
        if (value) {
            strv_setenv(values, name, value);
        }
    }
    for (size_t i = 0; i < values->count; i++) {
        struct span value = span_trim(span_of(strchr(values->items[i], '=') + 1));
        if (value.len > 0) {
            find_holders(value, &holders);
        }
    }
    for (size_t i = 0; i < holders.count; i++) {
        settings_withhold(settings, holders.items[i]);
    }
}
