#include <signal.h>

#include "cli/command.h"
#include "cli/common.h"
#include "front/account.h"
#include "front/diff.h"
#include "front/report.h"

struct errand {
    struct console console;
    struct notifier notifier;
    char *project;
    struct changes_request request;
    struct strv paths;
};

static void errand_drop(struct errand *errand) {
    free(errand->project);
    strv_drop(&errand->paths);
}

static const struct strv *paths_of(const struct errand *errand) {
    return errand->paths.count > 0 ? &errand->paths : NULL;
}

static int read_errand(const struct command *command, const struct flags *flags,
                       const struct settings *asked, struct errand *errand, struct err *e) {
    size_t before_paths = MAX(1, flags->words.count - flags->literal_count);
    struct strv paths = strv_after(flags->words, before_paths);

    errand->console = console_open(asked->verbose);
    errand->notifier = (struct notifier){console_notice, &errand->console};
    if (cli_find_project(asked, &errand->project, e) < 0) {
        return e->code;
    }
    errand->request = (struct changes_request){
        errand->project, before_paths > 1 ? flags->words.items[1] : NULL, &errand->notifier};
    if (before_paths > 2 || (paths.count > 0 && command == &command_undo)) {
        return err_set(e, -EINVAL, "write: hutch %s %s", command->name, command->operands);
    }
    if (asked->redo && asked->all) {
        return err_set(e, -EINVAL, "--redo takes back one undo at a time; leave out --all");
    }
    return changes_resolve_paths(errand->project, &paths, &errand->paths, e);
}

static int print_view(const struct changes_view *view, const struct settings *asked,
                      struct err *e) {
    if (asked->json) {
        SCOPED(json) json_t *json = report_view(view);
        return report_print(json) ? 0 : err_sys(e, "write to stdout");
    }
    return asked->stat ? diff_print_summary(view, e) : diff_print(view, asked->color, e);
}

static int run_diff(const struct flags *flags, const struct settings *asked) {
    SCOPED(errand) struct errand errand = {0};
    SCOPED(changes_view) struct changes_view view = {0};
    struct err e;

    if (read_errand(&command_diff, flags, asked, &errand, &e) < 0) {
        return cli_refuse(&e);
    }
    signal(SIGPIPE, SIG_DFL); /* as any program that is read through `head` */
    if (changes_show(&errand.request, paths_of(&errand), asked->all, &view, &e) < 0 ||
        print_view(&view, asked, &e) < 0) {
        console_error(&errand.console, e.msg);
        return EXIT_FAILURE;
    }
    if (view.changes.count == 0 && !asked->json) {
        console_line(&errand.console, STYLE_DIM, "hutch: no changes of conversation %s to show%s",
                     view.id, view.has_undone && !asked->all ? "; --all shows those undone" : "");
    }
    return 0;
}

static int run_move(const struct command *command, const struct flags *flags,
                    const struct settings *asked) {
    SCOPED(errand) struct errand errand = {0};
    SCOPED(move_result) struct move_result result = {0};
    struct err e;

    if (read_errand(command, flags, asked, &errand, &e) < 0) {
        return cli_refuse(&e);
    }
    struct move move = {
        .kind = command == &command_apply ? DEED_APPLY
                : asked->redo             ? DEED_REDO
                                          : DEED_UNDO,
        .all = asked->all || errand.request.id,
        .paths = paths_of(&errand),
        .force = asked->force,
        .dry_run = asked->dry_run,
    };
    int r = changes_move(&errand.request, &move, &result, &e);
    account_tell_move(&errand.console, &move, &result, r < 0 ? &e : NULL);
    if (asked->json) {
        SCOPED(json) json_t *json = report_move(&result, r < 0 ? &e : NULL);
        report_print(json);
    }
    /* What an apply is asked for may well be so already. */
    return r == 0 || (r == MOVE_NOTHING && move.kind == DEED_APPLY) ? 0 : EXIT_FAILURE;
}

static int run_apply(const struct flags *flags, const struct settings *asked) {
    return run_move(&command_apply, flags, asked);
}

static int run_undo(const struct flags *flags, const struct settings *asked) {
    return run_move(&command_undo, flags, asked);
}

const struct command command_diff = {
    .name = "diff",
    .operands = "[SESSION] [-- PATH...]",
    .summary = "show what a conversation changed",
    .details = "With no SESSION, this project's latest. Into a pipe or a file it writes a patch\n"
               "that `git apply` accepts.",
    .groups = OPTIONS_PROJECT | OPTIONS_DIFF | OPTIONS_JSON,
    .meanings = {{"all", "undone turns too"}},
    .run_unloaded = run_diff,
};

const struct command command_apply = {
    .name = "apply",
    .operands = "[SESSION] [-- PATH...]",
    .summary = "bring changes into the project, from a copy or after an undo",
    .details = "With no SESSION, this project's latest. Your own edits stay. On a conflict it\n"
               "writes nothing, and exits 1.",
    .groups = OPTIONS_PROJECT | OPTIONS_APPLY | OPTIONS_JSON,
    .meanings = {{"dry-run", "show what it would do"}},
    .run_unloaded = run_apply,
};

const struct command command_undo = {
    .name = "undo",
    .operands = "[SESSION]",
    .summary = "take back the last turn or apply, or all of a conversation",
    .details = "With no SESSION, the last turn of this project's latest, and each time one more.\n"
               "Your own edits stay. On a conflict it writes nothing, and exits 1.",
    .groups = OPTIONS_PROJECT | OPTIONS_UNDO | OPTIONS_JSON,
    .meanings = {{"all", "every turn"}, {"dry-run", "show what it would do"}},
    .run_unloaded = run_undo,
};
