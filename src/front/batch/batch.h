/*
 * batch.h - `hutch batch`: a file of tasks, each a headless run on a thread of this process.
 */
#pragma once

#include "config/flags.h"

/* Checks the settings, every task and --out, and only then starts. Returns the exit code. */
int batch_run(const struct flags *flags, const struct settings *asked);
