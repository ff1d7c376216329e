#include "sandbox/shell.h"

#include "core/file.h"
#include "core/mem.h"

#define CANCEL_GRACE_MS 100

/* There is nobody to answer, so these override what the image says. */
static const char *const unattended[] = {
    "TERM=dumb",          "PAGER=cat",
    "GIT_PAGER=cat",      "MANPAGER=cat",
    "EDITOR=false",       "VISUAL=false",
    "GIT_EDITOR=true",    "GIT_SEQUENCE_EDITOR=true",
    "GIT_ASKPASS=true",   "GIT_TERMINAL_PROMPT=0",
    "PIP_NO_INPUT=1",     "DEBIAN_FRONTEND=noninteractive",
    "PYTHONUNBUFFERED=1", /* or a script that times out seems to have printed nothing */
};

void shell_set_unattended(struct strv *env) {
    for (size_t i = 0; i < COUNT(unattended); i++) {
        strv_putenv(env, unattended[i]);
    }
}

static void move_to(struct shell *shell, const char *cwd) {
    free(shell->cwd);
    shell->cwd = xstrdup(cwd);
}

void shell_move(struct shell *shell, const struct sandbox *sandbox) {
    shell->sandbox = sandbox;
    move_to(shell, sandbox->guest.workspace);
    strv_drop(&shell->env);
    strv_add_all(&shell->env, &sandbox->guest.env);
    shell_set_unattended(&shell->env);
}

void shell_init(struct shell *shell, const struct sandbox *sandbox) {
    *shell = (struct shell){0};
    shell_move(shell, sandbox);
}

void shell_drop(struct shell *shell) {
    jobs_drop(&shell->jobs);
    free(shell->cwd);
    strv_drop(&shell->env);
}

/* Running the command somewhere else instead could do real harm: think of `rm -r *`. */
int shell_leave_lost_directory(struct shell *shell, struct err *e) {
    const char *start = shell->sandbox->guest.workspace;

    move_to(shell, strcmp(shell->cwd, start) == 0 ? "/" : start);
    return err_set(e, e->code, "%s. The command was not run; the directory is now %s", e->msg,
                   shell->cwd);
}

int shell_run(struct shell *shell, const struct shell_command *command, struct exec_result *result,
              const struct cancel *cancel, struct err *e) {
    struct exec exec = {
        .request = {.command = command->text,
                    .cwd = shell->cwd,
                    .env = shell->env,
                    .timeout_ms = (uint64_t)command->timeout_ms,
                    .spill_after = command->spill_after,
                    .merge_stderr = true},
        .output = command->output,
        .grace_ms = CANCEL_GRACE_MS,
    };

    int r = sandbox_exec(shell->sandbox, &exec, result, cancel, e);
    if (r == -ENOTDIR) {
        return shell_leave_lost_directory(shell, e);
    }
    if (r == 0 && *result->reply.cwd == '/') {
        struct strv before = shell->env;
        move_to(shell, result->reply.cwd);
        shell->env = result->reply.env;
        result->reply.env = before;
    }
    return r;
}

int shell_start_job(struct shell *shell, const char *command, struct job_entry **out,
                    struct err *e) {
    struct exec_request request = {.command = command, .cwd = shell->cwd, .env = shell->env};

    return jobs_start(&shell->jobs, shell->sandbox, request, out, e);
}

char *shell_resolve(const struct shell *shell, const char *path) {
    const char *home = strv_getenv(&shell->env, "HOME");
    const char *in_home = path_within(path, "~");

    if (*path == '/') {
        return xstrdup(path);
    }
    if (in_home && home) {
        return xasprintf("%s%s", home, in_home);
    }
    return *path ? xasprintf("%s/%s", shell->cwd, path) : xstrdup(shell->cwd);
}
