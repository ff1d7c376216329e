#include <inttypes.h>

#include "cli/command.h"
#include "cli/common.h"
#include "config/network.h"
#include "config/settings.h"
#include "core/mem.h"
#include "front/console.h"
#include "front/traffic.h"
#include "workspace/post.h"
#include "workspace/workspace.h"

#define PATIENCE_MS 10000

/* Only a group needs the settings, so a project's broken file keeps nobody from denying a host. */
static int read_rules(const struct flags *flags, const char *verb, struct strv hosts,
                      struct strv *rules, struct err *e) {
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    SCOPED(mem) char *source = xasprintf("`hutch net %s`", verb);
    bool denies = strcmp(verb, "deny") == 0, has_group = false;

    if (hosts.count == 0) {
        return err_set(e, -EINVAL, "%s needs a host, as in: hutch net %s example.com", source,
                       verb);
    }
    for (size_t i = 0; i < hosts.count; i++) {
        has_group |= strchr(hosts.items[i], '@') != NULL;
    }
    if (has_group && settings_load(flags, &settings, e) < 0) {
        return e->code;
    }
    return network_read_rules(&settings, &hosts, denies, source, rules, e);
}

static int read_request(const struct flags *flags, struct strv *rules, struct err *e) {
    struct strv words = strv_after(flags->words, 1);
    const char *verb = words.count > 0 ? *words.items : "";

    if (strcmp(verb, "allow") == 0 || strcmp(verb, "deny") == 0) {
        return flags_have(flags, "json")
                   ? err_set(e, -EINVAL, "--json is for `hutch net log` alone")
                   : read_rules(flags, verb, strv_after(words, 1), rules, e);
    }
    return strcmp(verb, "log") == 0 && words.count == 1
               ? 0
               : err_set(e, -EINVAL, "`hutch net` takes log, allow HOST... or deny HOST...");
}

static bool is_meant(const struct running_sandbox *sandbox, const char *id, const char *folder) {
    return id ? strcmp(sandbox->id, id) == 0 : strcmp(sandbox->folder, folder) == 0;
}

/* Those that were meant or, if none was, all that there are. */
static void list_choices(struct console *console, const struct running *running, const char *folder,
                         bool lists_all) {
    for (size_t i = 0; i < running->count; i++) {
        const struct running_sandbox *sandbox = &running->items[i];
        if (lists_all || is_meant(sandbox, NULL, folder)) {
            console_line(console, STYLE_PLAIN, "  --id %s  up %" PRId64 "m%02ds  %s", sandbox->id,
                         sandbox->age_s / 60, (int)(sandbox->age_s % 60), sandbox->folder);
        }
    }
}

/* Says why, if there is not exactly one. */
static const struct running_sandbox *choose(struct console *console, const struct running *running,
                                            const char *id, const char *folder) {
    const struct running_sandbox *chosen = NULL;
    size_t count = 0;

    for (size_t i = 0; i < running->count; i++) {
        if (is_meant(&running->items[i], id, folder)) {
            chosen = &running->items[i];
            count++;
        }
    }
    if (count == 1) {
        return chosen;
    }
    if (count > 1) {
        console_line(console, STYLE_ERROR,
                     "hutch: %zu sandboxes are running in %s; choose one:", count, folder);
    } else {
        console_line(console, STYLE_ERROR, "hutch: no sandbox is running %s %s%s",
                     id ? "with the id" : "in", id ? id : folder,
                     running->count > 0 ? "; these are:" : "");
    }
    list_choices(console, running, folder, count == 0);
    return NULL;
}

static const struct running_sandbox *choose_workspace(struct console *console,
                                                      const struct running *running,
                                                      const char *name, const char *folder) {
    SCOPED(workspace) struct workspace workspace = {0};
    struct err e;

    if (workspace_find(folder, name, &workspace, &e) < 0) {
        console_error(console, e.msg);
        return NULL;
    }
    SCOPED(mem) char *address = post_find_keeper(workspace.folder);
    for (size_t i = 0; address && i < running->count; i++) {
        if (strcmp(running->items[i].socket_path, address) == 0) {
            return &running->items[i];
        }
    }
    console_line(console, STYLE_ERROR,
                 "hutch: no workspace %s is running in %s. See `hutch sandbox list`", name, folder);
    return NULL;
}

static int add_rules(struct console *console, const struct running_sandbox *sandbox,
                     const struct strv *rules, const struct cancel *cancel, struct err *e) {
    for (size_t i = 0; i < rules->count; i++) {
        if (sandbox->mode == NETWORK_NONE && !network_rule_denies(rules->items[i])) {
            return err_set(e, -EPERM,
                           "sandbox %s has its network off, which no rule changes; start it again "
                           "with --net ask",
                           sandbox->id);
        }
    }
    for (char **rule = rules->items; *rule; rule++) {
        bool denies = network_rule_denies(*rule);
        if (gate_call(sandbox->socket_path, (struct gate_command){GATE_ADD_RULE, *rule},
                      (struct gate_reader){0}, cancel, e) < 0) {
            return err_wrap(e, "add %s to sandbox %s", *rule, sandbox->id);
        }
        console_line(console, STYLE_PLAIN, "hutch: sandbox %s now %s %s", sandbox->id,
                     denies ? "denies" : "allows", *rule + denies);
    }
    return 0;
}

static int run(const struct flags *flags, const struct settings *asked) {
    struct console console = console_open(false);
    SCOPED(mem) char *folder = NULL;
    SCOPED(running) struct running running = {0};
    SCOPED(strv) struct strv rules = {0};
    struct err e;

    if (cli_find_project(asked, &folder, &e) < 0 || read_request(flags, &rules, &e) < 0) {
        return cli_refuse(&e);
    }
    if (asked->dry_run) {
        return 0;
    }
    if (running_find(&running, &e) < 0) {
        console_error(&console, e.msg);
        return EXIT_FAILURE;
    }
    const struct running_sandbox *sandbox =
        asked->workspace && !asked->id
            ? choose_workspace(&console, &running, asked->workspace, folder)
            : choose(&console, &running, asked->id, folder);
    struct cancel cancel = {-1, clock_deadline_ms(PATIENCE_MS)};
    if (sandbox && (rules.count > 0 ? add_rules(&console, sandbox, &rules, &cancel, &e)
                                    : traffic_print(sandbox, asked->json, &cancel, &e)) < 0) {
        console_error(&console, e.msg);
        return EXIT_FAILURE;
    }
    return sandbox ? 0 : EXIT_FAILURE;
}

const struct command command_net = {
    .name = "net",
    .operands = "log|allow|deny [HOST...]",
    .summary = "see what a running sandbox tried to reach; let a host through, or cut it off",
    .details =
        "Works on the one sandbox that is running in this project, or on that of --id\n"
        "or --workspace. A HOST is written as for --allow, and holds until the sandbox stops.",
    .groups = OPTIONS_RUNNING | OPTIONS_JSON,
    .run_unloaded = run,
};
