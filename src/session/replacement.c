#include "session/replacement.h"

#include "session/setup.h"

int replacement_start(const struct project *project, struct checkpoints *checkpoints,
                      struct logbook *logbook, struct sandbox *lost, const struct cancel *cancel,
                      struct sandbox **out, struct err *e) {
    const struct gate_spec *network = project_network(project, lost);
    SCOPED(strv) struct strv rules = {0};
    struct project same = *project;
    struct err failure;

    sandbox_end(lost); /* its keeper holds the published ports, and the latest rules */
    notify(&lost->notifier, NOTICE_INFO, "%s; starting %s", e->msg,
           project->workspace.name ? "it again" : "a new one");
    strv_add_all(&rules, &network->rules);
    strv_add_all(&rules, &logbook->rules);
    same.spec.gate.rules = rules;
    same.spec.gate.mode = network->mode;
    same.spec.runtime = lost->started.runtime;
    if (same.spec.dockerfile) {
        /* Or a sandbox could edit the Dockerfile and die, to have it run with no gate. */
        same.spec.image = lost->started.image;
        same.spec.dockerfile = NULL;
    }
    if (setup_reenter(&same, checkpoints, &lost->notifier, cancel, out, &failure) < 0) {
        return err_set(e, failure.code, "%s, and no new one started: %s", e->msg, failure.msg);
    }
    (*out)->observer = logbook_observer(logbook);
    return 0;
}

static void tell_of_losses(const struct project *project, struct buf *news) {
    if (settings_choose_external(&project->settings)) {
        buf_printf(
            news, "The connection was lost, and made anew. Lost: jobs, exported variables%s.",
            project->is_copied ? ", and the project's ignored files, commits and latest changes"
                               : "");
    } else if (project->workspace.name) {
        buf_add_text(news, "The sandbox was restarted, and has kept its files and installed "
                           "packages. Lost: jobs and other processes, and exported variables.");
    } else {
        buf_printf(
            news,
            "You now have a new sandbox. Lost: jobs and other processes, exported variables, "
            "installed packages and %s.",
            project->is_copied ? "all files outside the project or ignored in it, commits, and "
                                 "what the last calls changed"
            : project->spec.project ? "all files outside the project"
                                    : "all files");
    }
    buf_printf(news,
               " The directory is %s again. What was running may have run "
               "in part, and was not repeated.",
               project->inside);
}

/* The model has had its say in the project's files by now, so the network is not opened again. */
static int repeat_setup(const struct sandbox *sandbox, const char *command, struct buf *news,
                        const struct cancel *cancel, struct err *e) {
    int r = setup_run(sandbox, command, cancel, e);

    if (r == 0) {
        buf_add_text(news, " The setup command was run again.");
    } else if (!sandbox_is_fatal(r)) {
        notify(&sandbox->notifier, NOTICE_INFO,
               "going on, though --setup failed in the new sandbox, where it reaches only the "
               "allowed hosts");
        buf_printf(news, " The setup command was run again, without its open network: %s", e->msg);
        r = 0;
    }
    return r;
}

int replacement_settle(const struct project *project, const struct sandbox *sandbox,
                       struct buf *news, const struct cancel *cancel, struct err *e) {
    tell_of_losses(project, news);
    return project->setup && !project->workspace.name
               ? repeat_setup(sandbox, project->setup, news, cancel, e)
               : 0;
}
