/*
 * shell.h - one client's run of commands: each gets a fresh shell, in the directory and with the
 * exported variables that the one before it left.
 *
 * Any number of threads may resolve paths at once, while no command runs.
 */
#pragma once

#include "sandbox/exec.h"
#include "sandbox/jobs.h"

struct shell {
    const struct sandbox *sandbox;
    char *cwd;
    struct strv env;
    struct jobs jobs;
};

struct shell_command {
    const char *text;
    int64_t timeout_ms;
    size_t spill_after;
    struct output output; /* gets stdout and stderr as one */
};

/* Turns off pagers, editors and prompts for passwords. */
void shell_set_unattended(struct strv *env);

/* Starts in the workspace, unattended. */
void shell_init(struct shell *shell, const struct sandbox *sandbox);

/* Kills its jobs. */
void shell_drop(struct shell *shell);

/* Starts afresh in another sandbox. Only its jobs stay, so that their ends can be told. `shell` may
 * be zeroed. */
void shell_move(struct shell *shell, const struct sandbox *sandbox);

/* As sandbox_exec(). */
int shell_run(struct shell *shell, const struct shell_command *command, struct exec_result *result,
              const struct cancel *cancel, struct err *e);

/* In the shell's directory and with its variables, which the job does not change. */
int shell_start_job(struct shell *shell, const char *command, struct job_entry **out,
                    struct err *e);

/* For a command that failed with -ENOTDIR: goes to a directory that exists, and adds that to `e`.
 */
int shell_leave_lost_directory(struct shell *shell, struct err *e);

/* The absolute form of a path as the shell would take it, "~" included; the caller frees it. */
char *shell_resolve(const struct shell *shell, const char *path);
