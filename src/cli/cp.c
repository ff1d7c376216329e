#include "base/signals.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/common.h"
#include "config/settings.h"
#include "core/mem.h"
#include "front/console.h"
#include "sandbox/transfer.h"
#include "session/setup.h"

struct errand {
    char *name;
    const char *inside, *outside;
    bool goes_in;
    struct console console;
    struct notifier notifier;
    struct cancel cancel;
};

static void errand_drop(struct errand *errand) {
    free(errand->name);
}

/* As with scp, a slash before the first colon makes it a path on the host. */
static const char *find_colon(const char *operand) {
    const char *stop = operand + strcspn(operand, ":/");

    return *stop == ':' && stop > operand ? stop : NULL;
}

static int read_errand(const struct strv *words, struct errand *errand, struct err *e) {
    if (words->count != 3 || !*words->items[1] || !*words->items[2]) {
        return err_set(e, -EINVAL, "write: hutch cp FILE NAME:PATH, or hutch cp NAME:PATH FILE");
    }
    const char *from = words->items[1], *to = words->items[2];
    errand->goes_in = !find_colon(from);
    if (errand->goes_in != (find_colon(to) != NULL)) {
        return err_set(e, -EINVAL,
                       "exactly one side must be in a workspace, written NAME:PATH. For a file "
                       "here with a colon in its name, write ./FILE");
    }
    const char *remote = errand->goes_in ? to : from, *colon = find_colon(remote);
    errand->name = xmemdup(remote, (size_t)(colon - remote));
    errand->inside = colon + 1;
    errand->outside = errand->goes_in ? from : to;
    return 0;
}

/* The caller frees it. */
static char *resolve_inside(const struct sandbox *sandbox, const char *path) {
    const char *home = strv_getenv(&sandbox->guest.env, "HOME");

    if (home && path[0] == '~' && (!path[1] || path[1] == '/')) {
        return xasprintf("%s%s", home, path + 1);
    }
    return xasprintf("%s%s", *path == '/' ? "" : GUEST_WORKSPACE "/", path);
}

static int fail(struct errand *errand, const struct err *why, int exit_code) {
    return cli_fail(&errand->console, &errand->cancel, why, exit_code);
}

static int fail_to_enter(struct errand *errand, const struct err *why) {
    return fail(errand, why, status_exit_code(setup_status(why->code), 0));
}

static int transfer(struct errand *errand, const struct sandbox *sandbox) {
    SCOPED(mem) char *inside = resolve_inside(sandbox, errand->inside);
    SCOPED(transfer_report) struct transfer_report report = {0};
    struct err e;

    int r = errand->goes_in
                ? transfer_put(sandbox, errand->outside, inside, &report, &errand->cancel, &e)
                : transfer_get(sandbox, inside, errand->outside,
                               (struct transfer_terms){UINT64_MAX}, &report, &errand->cancel, &e);
    for (size_t i = 0; i < report.left_out.count; i++) {
        console_line(&errand->console, STYLE_ERROR, "hutch: left out %s", report.left_out.items[i]);
    }
    if (report.left_out_count > report.left_out.count) {
        console_line(&errand->console, STYLE_ERROR, "hutch: and %zu more",
                     (size_t)report.left_out_count - report.left_out.count);
    }
    if (r < 0) {
        return fail(errand, &e,
                    r == SANDBOX_LOST ? status_exit_code(STATUS_SANDBOX_ERROR, 0) : EXIT_FAILURE);
    }
    notify(&errand->notifier, NOTICE_DETAIL, "copied %s in %zu files, links and folders",
           TEXT_SIZE(report.bytes), (size_t)report.count);
    return report.left_out_count > 0 ? EXIT_FAILURE : 0;
}

/* As for a command: the copy is brought up to date first, or an older change in the project would
 * later win over what is put there. One that stands in for a mount is then applied. */
static int transfer_into_copy(struct errand *errand, const struct project *project) {
    SCOPED(sandbox) struct sandbox *sandbox = NULL;
    SCOPED(checkpoints) struct checkpoints checkpoints = {0};
    SCOPED(buf) struct buf no_news = BUF_INIT(0);
    const struct checkpointer checkpointer = checkpoints_checkpointer(&checkpoints);
    const struct cancel *cancel = &errand->cancel;
    struct err e;

    if (checkpoints_init(&checkpoints, project->asked, project, NULL, &errand->notifier, &e) < 0) {
        return cli_refuse(&e);
    }
    if (setup_reenter(project, &checkpoints, &errand->notifier, cancel, &sandbox, &e) < 0 ||
        (project->applies_itself &&
         (checkpoints_begin_turn(&checkpoints, 0, &no_news, cancel, &e) < 0 ||
          checkpointer_begin(&checkpointer, NULL, cancel, &e) < 0))) {
        return fail_to_enter(errand, &e);
    }
    int exit_code = transfer(errand, sandbox);
    return checkpoints_finish(&checkpoints, cancel, &e) < 0 && exit_code == 0
               ? fail(errand, &e, EXIT_FAILURE)
               : exit_code;
}

static int run(const struct flags *flags, const struct settings *asked) {
    SCOPED(errand)
    struct errand errand = {.console = console_open(asked->verbose),
                            .cancel = {signals_watch_endings(), CLOCK_NEVER}};
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    SCOPED(project) struct project project = {0};
    SCOPED(sandbox) struct sandbox *sandbox = NULL;
    struct err e;

    errand.notifier = (struct notifier){console_notice, &errand.console};
    if (read_errand(&flags->words, &errand, &e) < 0 || settings_load(flags, &settings, &e) < 0) {
        return cli_refuse(&e);
    }
    settings.workspace = errand.name;
    settings.runs_nothing = true;
    if (project_resolve(&settings, &errand.notifier, &project, &e) < 0) {
        return cli_refuse(&e);
    }
    if (!project.workspace.exists) {
        err_set(&e, -ENOENT, "there is no workspace %s in %s. See `hutch sandbox list --all`",
                errand.name, project.path);
        return fail(&errand, &e, EXIT_FAILURE);
    }
    if (settings.dry_run) {
        return 0;
    }
    if (errand.goes_in && project.is_copied) {
        return transfer_into_copy(&errand, &project);
    }
    return setup_reenter(&project, NULL, &errand.notifier, &errand.cancel, &sandbox, &e) < 0
               ? fail_to_enter(&errand, &e)
               : transfer(&errand, sandbox);
}

const struct command command_cp = {
    .name = "cp",
    .operands = "FROM TO",
    .summary = "copy files into a workspace or out of it",
    .details = "One side is NAME:PATH, where a relative PATH starts at /workspace. Folders are\n"
               "copied whole, and links as links, as by `cp -a`.\n"
               "Exit codes: 1 something was not copied; 2 usage_error; 125 sandbox_error.",
    .groups = OPTIONS_PROJECT,
    .run_unloaded = run,
};
