/*
 * common.h - what the commands share: the project that they are about, and the ways that they fail.
 */
#pragma once

#include "base/cancel.h"
#include "config/option.h"
#include "front/console.h"

/* The real path of --working-dir, or else of the current folder. The caller frees it. */
int cli_find_project(const struct settings *asked, char **out, struct err *e);

/* For what a write to stdout has just returned. */
int cli_check_printed(bool printed, struct err *e);

/* Reports a usage error. Returns the exit code. */
int cli_refuse(const struct err *why);

/* Reports a failure, and returns `exit_code`. If the cause is a signal, which `cancel` watches for,
 * it says nothing and returns the code for that. */
int cli_fail(struct console *console, const struct cancel *cancel, const struct err *why,
             int exit_code);
