/*
 * workspace.h - sandboxes that have a name and keep their files: find, list, stop and remove them.
 *
 * Each has a folder under paths_data(), with its record (record.h), two locks (door.h, post.h) and
 * what its runtime keeps. It exists from the moment that its record does. A folder with no record
 * is being made, or is what a failure has left. session/tenancy.h makes and starts them.
 */
#pragma once

#include "base/cancel.h"
#include "base/notice.h"
#include "workspace/record.h"

/* What was asked for cannot be had in that workspace. It is a usage error. */
#define WORKSPACE_CONFLICT (-EBADE)

struct workspace {
    char *name;
    char *project; /* its real path */
    char *folder;  /* absolute */
    char *kept;    /* within that, for the runtime */
    bool exists;
    struct record record; /* zeroed unless it exists */
};

void workspace_drop(struct workspace *workspace);

/* That there is none by this name is no failure: look at `exists`. `out` starts zeroed. After
 * RECORD_DAMAGED it can still be stopped and removed, and after RECORD_TOO_NEW stopped. */
int workspace_find(const char *project, const char *name, struct workspace *out, struct err *e);

bool workspace_is_running(const struct workspace *workspace);

/* Whether its project's folder is gone. */
bool workspace_is_orphan(const struct workspace *workspace);

/* Both end the commands of any client that is in it, and return when all is done. */
int workspace_stop(const struct workspace *workspace, const struct notifier *notifier,
                   const struct cancel *cancel, struct err *e);
int workspace_remove(const struct workspace *workspace, const struct notifier *notifier,
                     const struct cancel *cancel, struct err *e);

struct workspaces {
    struct workspace *items; /* by project, then by name */
    size_t count;
};

void workspaces_drop(struct workspaces *workspaces);

/* Those of a project, or with NULL of all. One whose record cannot be read gets a notice instead.
 * On the way it removes what was left half-made. `out` starts zeroed. */
int workspaces_list(const char *project, const struct notifier *notifier, struct workspaces *out,
                    struct err *e);

/* Removes the folder if it has no record and nobody is at work in it. */
void workspace_tidy(const char *folder);

/* The rest is for the holder of the door. */

/* Stops any keeper and removes what it left, so that the workspace can be made. */
int workspace_clear(const struct workspace *workspace, const struct cancel *cancel, struct err *e);

/* Makes it exist. The record's name, project and time are filled in here. */
int workspace_commit(struct workspace *workspace, struct record record, struct err *e);
