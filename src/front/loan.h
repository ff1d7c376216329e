/*
 * loan.h - our stdio, and with it the user's terminal, lent to one program in a sandbox.
 *
 * Its output is passed on as it is, escapes and all.
 */
#pragma once

#include "front/console.h"
#include "sandbox/exec.h"

struct loan {
    struct cancel cancel; /* its descriptor is in the form of base/signals.h */
    int signal_number;    /* that came that way */
    struct console console;
    int resize_fd; /* that watches SIGWINCH, or -1 if none does yet */
    const char *cwd;
};

/* As sandbox_exec(). With no `argv` it is the sandbox's shell. */
int loan_run(struct loan *loan, const struct sandbox *sandbox, const struct strv *argv,
             struct exec_result *result, struct err *e);

/* The signal that has fired the token, or else SIGTERM. */
int loan_caught_signal(struct loan *loan);
