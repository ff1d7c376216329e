#include "session/setup.h"

#include "base/echo.h"
#include "core/mem.h"
#include "sandbox/shell.h"
#include "session/copying.h"
#include "session/tenancy.h"

static int on_output(void *echo, bool is_stderr, struct span bytes, struct err *e) {
    (void)is_stderr;
    (void)e;
    echo_feed(echo, bytes);
    return 0;
}

int setup_run(const struct sandbox *sandbox, const char *command, const struct cancel *cancel,
              struct err *e) {
    SCOPED(echo) struct echo echo = echo_begin(&sandbox->notifier);
    SCOPED(exec_result) struct exec_result result = {0};
    SCOPED(shell) struct shell shell;

    shell_init(&shell, sandbox);
    notify(&sandbox->notifier, NOTICE_INFO, "setting up: %s", command);
    int r = shell_run(&shell, &(struct shell_command){command, .output = {on_output, &echo}},
                      &result, cancel, e);
    struct span tail = echo_end(&echo);
    if (r < 0) {
        return cancel_is_cause(r) ? r : err_wrap(e, "--setup");
    }
    if (result.reply.status == 0) {
        return 0;
    }
    return err_set(e, -ECHILD, "--setup failed with status %u%s%.200s%s%.*s", result.reply.status,
                   *result.reply.exhausted ? "; " : "", result.reply.exhausted,
                   tail.len > 0 ? ". Its output ends:\n" : ", and printed nothing", SPAN_ARG(tail));
}

static int end_setup(const struct sandbox *sandbox, const struct cancel *cancel, struct err *e) {
    int r = gate_call(sandbox->started.socket_path, (struct gate_command){GATE_END_SETUP},
                      (struct gate_reader){0}, cancel, e);

    return r == 0 || cancel_is_cause(r) ? r : err_wrap(e, "close the network after --setup");
}

/* A workspace that exists has had its way of getting the project recorded. */
static int start_somehow(struct project *project, bool is_setting_up,
                         const struct notifier *notifier, const struct cancel *cancel,
                         struct sandbox **out, struct err *e) {
    struct project opened = *project;

    opened.spec.gate.is_setting_up = is_setting_up;
    int r = project_start(&opened, notifier, cancel, out, e);
    if (r != MOUNT_UNSEEN || project->is_far || project->workspace.exists) {
        return r;
    }
    notify(notifier, NOTICE_DETAIL, "%s", e->msg);
    if (project->workspace.name && workspace_clear(&project->workspace, cancel, e) < 0) {
        return e->code;
    }
    return copying_fall_back(project, notifier, e) < 0
               ? e->code
               : start_somehow(project, is_setting_up, notifier, cancel, out, e);
}

int setup_start(struct project *project, struct checkpoints *checkpoints, struct observer observer,
                const struct notifier *notifier, const struct cancel *cancel, struct sandbox **out,
                struct err *e) {
    SCOPED(tenancy) struct tenancy tenancy = TENANCY_INIT;
    SCOPED(sandbox) struct sandbox *sandbox = NULL;

    if (tenancy_begin(&tenancy, project, notifier, cancel, e) < 0) {
        return e->code;
    }
    const char *setup = project->settings.setup;
    if (start_somehow(project, setup != NULL, notifier, cancel, &sandbox, e) < 0) {
        return e->code;
    }
    sandbox->observer = observer;
    if (checkpoints_furnish(checkpoints, sandbox, cancel, e) < 0 ||
        (setup &&
         (setup_run(sandbox, setup, cancel, e) < 0 || end_setup(sandbox, cancel, e) < 0))) {
        return e->code;
    }
    if (tenancy_complete(project, sandbox, e) < 0) {
        return e->code;
    }
    *out = mem_take(&sandbox);
    return 0;
}

int setup_reenter(const struct project *project, struct checkpoints *checkpoints,
                  const struct notifier *notifier, const struct cancel *cancel,
                  struct sandbox **out, struct err *e) {
    SCOPED(tenancy) struct tenancy tenancy = TENANCY_INIT;
    SCOPED(sandbox) struct sandbox *sandbox = NULL;

    if (tenancy_resume(&tenancy, project, notifier, cancel, e) < 0 ||
        project_start(project, notifier, cancel, &sandbox, e) < 0 ||
        (checkpoints && checkpoints_furnish(checkpoints, sandbox, cancel, e) < 0)) {
        return e->code;
    }
    tenancy_admit(project, sandbox);
    *out = mem_take(&sandbox);
    return 0;
}

enum status setup_status(int code) {
    bool is_users = code == WORKSPACE_CONFLICT || code == RUNTIME_MISUSED;

    return status_of_failure(code, is_users ? STATUS_USAGE_ERROR : STATUS_SANDBOX_ERROR);
}
