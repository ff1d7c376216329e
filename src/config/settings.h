/*
 * settings.h - gather the settings from everywhere, once, before any sandbox starts.
 *
 * Each of these beats those before it: the defaults, the user's file, the project's file, the
 * environment, the flags.
 */
#pragma once

#include "config/flags.h"
#include "config/project_file.h"

/* `settings` starts as SETTINGS_INIT, and is only to be dropped after a failure. Keys, secrets and
 * proxies' passwords are taken out of the environment, so no process that hutch starts inherits
 * them, and the last out of the command line too: the flags are good for one call. */
int settings_load(const struct flags *flags, struct settings *settings, struct err *e);

/* The defaults and the user's file alone: what a project's file is measured against. */
int settings_load_users(struct settings *settings, struct err *e);
