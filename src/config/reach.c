#include "config/reach.h"

#include <math.h>

#include "config/network.h"

/* A private folder outside the project could cover a volume, or be room that --disk misses. */
static double count_absolute(const struct strv *paths) {
    size_t count = 0;

    for (size_t i = 0; i < paths->count; i++) {
        count += *paths->items[i] == '/';
    }
    return (double)count;
}

static double count_allowing(const struct strv *rules) {
    size_t count = 0;

    for (size_t i = 0; i < rules->count; i++) {
        count += !network_rule_denies(rules->items[i]);
    }
    return (double)count;
}

double reach_looseness(const struct option *option, const struct settings *settings) {
    const void *member = (const char *)settings + option->offset;
    const char *text = settings->given[option - options].text;

    if (member == &settings->mount && !text) {
        text = settings->project_holds_home ? "none" : settings->hidden.count > 0 ? "copy" : "rw";
    }
    if (member == &settings->private_folders) {
        return count_absolute(member);
    }
    if (option->type == OPTION_NAMES) {
        return 0; /* no number can tell; adds_names() compares them */
    }
    if (member == &settings->allow) {
        return count_allowing(member);
    }
    if (member == &settings->net && text) {
        return (strcmp(text, "open") == 0) - (strcmp(text, "none") == 0);
    }
    if (option->type == OPTION_CHOICE) {
        return text ? -option_choice(option, text) : 0;
    }
    if (member == &settings->memory_bytes || member == &settings->pids) {
        return (double)(member == &settings->pids ? settings_pids
                                                  : settings_memory_bytes)(settings);
    }
    return !text                          ? HUGE_VAL
           : option->type == OPTION_SHARE ? *(const double *)member
                                          : (double)*(const uint64_t *)member;
}

static bool adds_names(const struct option *option, const struct settings *settings,
                       const char *names) {
    const char *before = settings->given[option - options].text;

    if (option->type != OPTION_NAMES || !before) {
        return false;
    }
    for (struct span rest = span_of(names), name; option_next_name(&rest, &name);) {
        if (!span_is(name, "none") && !option_has_name(before, name)) {
            return true;
        }
    }
    return false;
}

/* These would run the user's own --connect or use their cluster, and could take the gate away. */
static bool leaves_this_machine(const struct option *option, const struct settings *settings) {
    if (option == OPTION_OF(runtime)) {
        return settings_choose_external(settings) || settings_choose_kubernetes(settings);
    }
    return option == OPTION_OF(net) && settings_keep_cluster_network(settings);
}

int reach_set_untrusted(const struct option *option, struct settings *settings, const char *text,
                        const char *source, bool *is_allowed, struct err *e) {
    bool tightens = option->reach == PROJECT_MAY_TIGHTEN && !adds_names(option, settings, text);
    double before = tightens ? reach_looseness(option, settings) : 0;
    bool was_in_cluster = option == OPTION_OF(net) && settings_keep_cluster_network(settings);

    if (option_set(option, settings, text, source, e) < 0) {
        return e->code;
    }
    *is_allowed = option->reach == PROJECT_MAY_SET ||
                  (tightens && reach_looseness(option, settings) <= before);
    *is_allowed &= !leaves_this_machine(option, settings);
    /* The cluster's network is looser in one way, but its gate still asks. */
    *is_allowed &= !(was_in_cluster && strcmp(settings->net, "open") == 0);
    return 0;
}
