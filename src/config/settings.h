/*
 * settings.h - gather the settings from everywhere, before a sandbox starts.
 *
 * Each of these beats those before it: the defaults, the user's file, the project's file, the
 * environment, the flags.
 */
#pragma once

#include "config/flags.h"
#include "config/project_file.h"

/* `settings` starts as SETTINGS_INIT, and is only to be dropped after a failure. Keys, secrets and
 * proxies' passwords are withheld from every process that hutch starts afterwards. Neither the
 * flags nor the environment change, so any thread may call this, any number of times. */
int settings_load(const struct flags *flags, struct settings *settings, struct err *e);

/* For a process that serves several projects. */
struct visit {
    const char *folder; /* absolute; in place of --working-dir, and where relative volumes start */

    /* Has the last word on a project's file that lacks trust, and returns 0 to accept it. `e` holds
     * the refusal. It may be NULL. */
    int (*judge)(void *context, const struct project_file *file, struct err *e);
    void *context;

    bool has_no_project; /* so no project's file is read */
};

int settings_load_for(const struct flags *flags, const struct visit *visit,
                      struct settings *settings, struct err *e);

/* The project's folder, as it was named. */
const char *settings_working_dir(const struct settings *settings);

/* Whether the way to `path` leads through a link in the project, which a sandbox may have made.
 * `project` is a real path. */
bool settings_passes_link_in(const char *project, struct span path);

/* The defaults and the user's file alone: what a project's file is measured against. */
int settings_load_users(struct settings *settings, struct err *e);
