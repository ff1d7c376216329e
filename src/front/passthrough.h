/*
 * passthrough.h - `hutch exec`: one program in a sandbox, with our stdio as its own.
 *
 * Its output is passed on byte for byte. The user chose to run it, as they would with ssh.
 */
#pragma once

#include "config/option.h"

#define PASSTHROUGH_OWN_FAILURE 125

/* The status that a shell gives a program that could not be run, by the failure's code. */
int passthrough_failure_status(int code);

/* With no arguments, runs the image's shell. Returns the exit code. */
int passthrough_run(const struct settings *settings, const struct strv *argv);
