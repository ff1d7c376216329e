#include <signal.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/common.h"
#include "config/settings.h"
#include "core/mem.h"
#include "front/refusals.h"
#include "front/report.h"
#include "session/setup.h"

#define EVERY_ONE "all"
#define TABLE_MAX (SIZE_MAX / 8) /* it is made of what is in memory already */

struct errand {
    const struct flags *flags;
    const struct settings *asked;
    const char *name;
    char *project;
    struct console console;
    struct notifier notifier;
    struct cancel cancel;
    struct refusals refusals;
};

static void errand_drop(struct errand *errand) {
    free(errand->project);
}

static int fail(struct errand *errand, const struct err *why, int exit_code) {
    return cli_fail(&errand->console, &errand->cancel, why, exit_code);
}

static const char *status_of(const struct workspace *workspace) {
    return workspace_is_running(workspace) ? "running" : "stopped";
}

static json_t *describe(const struct workspace *workspace) {
    const struct record *record = &workspace->record;
    char created[32];

    strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&(time_t){(time_t)record->created_s}, &(struct tm){0}));
    /* clang-format off */
    return json_pack("{s:o, s:s, s:o, s:s, s:o, s:o}",
        "name", json_text_of(record->name),
        "status", status_of(workspace),
        "image", json_text_of(record->image),
        "created", created,
        "runtime", json_text_of(record->runtime),
        "project", json_text_of(record->project));
    /* clang-format on */
}

static bool print_json(const struct workspaces *workspaces) {
    SCOPED(json) json_t *all = json_array();

    for (size_t i = 0; i < workspaces->count; i++) {
        json_array_append_new(all, describe(&workspaces->items[i]));
    }
    return report_print(all);
}

static bool print_table(struct errand *errand, const struct workspaces *workspaces) {
    static const char row[] = "%-*s  %-7s  %-7s  %-16s  %s%s%s\n";
    SCOPED(buf) struct buf table = BUF_INIT(TABLE_MAX);
    const char *joint = errand->asked->all ? " in " : "";
    int width = (int)strlen("NAME");

    for (size_t i = 0; i < workspaces->count; i++) {
        width = MAX(width, (int)strlen(workspaces->items[i].name));
    }
    buf_printf(&table, row, width, "NAME", "STATUS", "RUNTIME", "CREATED", "IMAGE", joint,
               *joint ? "PROJECT" : "");
    for (size_t i = 0; i < workspaces->count; i++) {
        const struct record *record = &workspaces->items[i].record;
        char created[32];
        strftime(created, sizeof created, "%Y-%m-%d %H:%M",
                 localtime_r(&(time_t){(time_t)record->created_s}, &(struct tm){0}));
        buf_printf(&table, row, width, record->name, status_of(&workspaces->items[i]),
                   record->runtime, created, record->image, joint, *joint ? record->project : "");
    }
    return console_write(&errand->console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&table));
}

static int list(struct errand *errand) {
    SCOPED(workspaces) struct workspaces workspaces = {0};
    const char *project = errand->asked->all ? NULL : errand->project;
    struct err e;

    if (workspaces_list(project, &errand->notifier, &workspaces, &e) < 0) {
        return fail(errand, &e, EXIT_FAILURE);
    }
    if (workspaces.count == 0 && !errand->asked->json) {
        console_line(&errand->console, STYLE_DIM,
                     "hutch: there is no workspace%s%s; --workspace NAME makes one",
                     project ? " in " : "", project ? project : "");
        return 0;
    }
    signal(SIGPIPE, SIG_DFL); /* as any program that is read through `head` */
    if (errand->asked->json ? print_json(&workspaces) : print_table(errand, &workspaces)) {
        return 0;
    }
    err_sys(&e, "cannot write to stdout");
    return fail(errand, &e, EXIT_FAILURE);
}

static void tell(void *context, const struct gate_record *record) {
    struct errand *errand = context;

    refusals_tell(&errand->refusals, &errand->console, record);
}

static int start(struct errand *errand) {
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    SCOPED(project) struct project project = {0};
    SCOPED(sandbox) struct sandbox *sandbox = NULL;
    SCOPED(checkpoints) struct checkpoints checkpoints = {0};
    struct err e;

    int r = settings_load(errand->flags, &settings, &e);
    settings.workspace = errand->name;
    if (r < 0 || project_resolve(&settings, &errand->notifier, &project, &e) < 0 ||
        checkpoints_init(&checkpoints, &settings, &project, NULL, &errand->notifier, &e) < 0) {
        return cli_refuse(&e);
    }
    if (settings.dry_run) {
        return 0;
    }
    if (flags_have(errand->flags, "env")) {
        notify(&errand->notifier, NOTICE_INFO,
               "--env is each client's own, so here only --setup gets it");
    }
    errand->refusals.hindrance = project.network.hindrance;
    if (setup_start(&project, &checkpoints, (struct observer){tell, NULL, errand},
                    &errand->notifier, &errand->cancel, &sandbox, &e) < 0 ||
        checkpoints_finish(&checkpoints, &errand->cancel, &e) < 0 ||
        sandbox_leave_running(sandbox, &e) < 0) {
        return fail(errand, &e, status_exit_code(setup_status(e.code), 0));
    }
    console_line(&errand->console, STYLE_PLAIN,
                 "hutch: the workspace %s runs until `hutch sandbox stop %s`", errand->name,
                 errand->name);
    return 0;
}

static int stop_one(struct errand *errand, const struct workspace *workspace) {
    bool removes = errand->asked->removes, was_running = workspace_is_running(workspace);
    struct err e;

    if ((removes ? workspace_remove : workspace_stop)(workspace, &errand->notifier, &errand->cancel,
                                                      &e) < 0) {
        return fail(errand, &e, EXIT_FAILURE);
    }
    console_line(&errand->console, STYLE_PLAIN, "hutch: the workspace %s %s", workspace->name,
                 removes       ? "is removed"
                 : was_running ? "is stopped, and keeps its files"
                               : "was not running");
    return 0;
}

static int refuse_unknown(struct errand *errand, const struct workspaces *known) {
    struct nearest nearest = {.word = errand->name};

    for (size_t i = 0; i < known->count; i++) {
        nearest_offer(&nearest, known->items[i].name);
    }
    console_line(&errand->console, STYLE_ERROR, "hutch: there is no workspace %s in %s. %s%s%s",
                 errand->name, errand->project,
                 nearest.best ? "Did you mean " : "See `hutch sandbox list --all`",
                 nearest.best ? nearest.best : "", nearest.best ? "?" : "");
    return EXIT_FAILURE;
}

static int stop(struct errand *errand) {
    SCOPED(workspace) struct workspace named = {0};
    SCOPED(workspaces) struct workspaces all = {0};
    bool stops_all = strcmp(errand->name, EVERY_ONE) == 0;
    int exit_code = 0;
    struct err e;

    int r = stops_all ? 0 : workspace_find(errand->project, errand->name, &named, &e);
    if (r == -EINVAL) {
        return cli_refuse(&e);
    }
    if (r < 0 && r != RECORD_DAMAGED && (r != RECORD_TOO_NEW || errand->asked->removes)) {
        return fail(errand, &e, EXIT_FAILURE);
    }
    if (errand->asked->dry_run) {
        return 0;
    }
    if (named.exists) {
        return stop_one(errand, &named);
    }
    if (workspaces_list(errand->project, &errand->notifier, &all, &e) < 0) {
        return fail(errand, &e, EXIT_FAILURE);
    }
    for (size_t i = 0; stops_all && i < all.count && exit_code <= EXIT_FAILURE; i++) {
        int code = stop_one(errand, &all.items[i]);
        exit_code = MAX(exit_code, code);
    }
    return stops_all ? exit_code : refuse_unknown(errand, &all);
}

static const struct verb {
    const char *name, *usage;
    bool takes_name;
    unsigned groups;
    const char *flags[2];
    int (*run)(struct errand *errand);
} verbs[] = {
    {"list", "[--all] [--json]", false, 0, {"all", "json"}, list},
    {"start", "NAME [OPTIONS]", true, OPTIONS_SANDBOX | OPTIONS_NETWORK, {"", ""}, start},
    {"stop", "NAME|all [--rm]", true, 0, {"rm", ""}, stop},
};

static bool fits(const struct verb *verb, const struct flags *flags) {
    for (size_t i = 0; i < flags->count; i++) {
        const struct option *option = flags->items[i].option;
        if (!(option->groups & (verb->groups | OPTIONS_GENERAL | OPTIONS_RUNNING)) &&
            strcmp(option->name, verb->flags[0]) != 0 &&
            strcmp(option->name, verb->flags[1]) != 0) {
            return false;
        }
    }
    return flags->words.count == 2U + verb->takes_name && !flags_have(flags, "workspace");
}

/* The workspaces of a project that is gone can still be removed, by the path that it had. */
static char *find_project(const char *given) {
    char *real = realpath(given, NULL);

    return !real && errno == ENOENT && *given == '/' ? xstrdup(given) : real;
}

static const struct verb *read_errand(struct errand *errand, struct err *e) {
    const struct strv *words = &errand->flags->words;
    const char *given = settings_working_dir(errand->asked);
    const struct verb *verb = verbs;

    while (verb < verbs + COUNT(verbs) &&
           (words->count < 2 || strcmp(verb->name, words->items[1]) != 0)) {
        verb++;
    }
    if (verb == verbs + COUNT(verbs)) {
        err_set(e, -EINVAL, "`hutch sandbox` takes list, start NAME or stop NAME|all [--rm]");
    } else if (!fits(verb, errand->flags)) {
        err_set(e, -EINVAL, "write: hutch sandbox %s %s", verb->name, verb->usage);
    } else if (!(errand->project = find_project(given))) {
        err_sys(e, "%s", given);
    } else {
        errand->name = words->items[2];
        return verb;
    }
    return NULL;
}

static int run(const struct flags *flags, const struct settings *asked) {
    SCOPED(errand)
    struct errand errand = {flags, asked, .console = console_open(asked->verbose),
                            .cancel = {signals_watch_endings(), CLOCK_NEVER}};
    struct err e;

    errand.notifier = (struct notifier){console_notice, &errand.console};
    const struct verb *verb = read_errand(&errand, &e);
    return verb ? verb->run(&errand) : cli_refuse(&e);
}

const struct command command_sandbox = {
    .name = "sandbox",
    .operands = "list|start|stop [NAME]",
    .summary = "list, start, stop or remove this project's workspaces",
    .details = "start NAME takes the sandbox's options, makes the workspace if need be, and keeps\n"
               "it running with no client. stop NAME, or stop all, keeps the files unless --rm.\n"
               "Exit codes: 1 no such workspace, or it could not be stopped; 2 usage_error;\n"
               "125 sandbox_error.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_WORKSPACES | OPTIONS_JSON,
    .run_unloaded = run,
};
