/*
 * changes.h - what a conversation changed in a project: see it, apply it, undo it.
 *
 * These serve any front end, whether the conversation is open or long over, and need no sandbox.
 */
#pragma once

#include "snapshot/move.h"

struct changes_request {
    const char *project; /* a real path */
    const char *id;      /* its start will do; NULL for the project's latest conversation */
    const struct notifier *notifier;
};

/* What a conversation has changed and the user has not undone. Starts zeroed. */
struct changes_view {
    char *id;
    struct vault *vault; /* for patch_write(); NULL if there are no changes */
    struct changes changes;
    bool is_waiting; /* some are only in a copy */
    bool has_undone;
};

void changes_view_drop(struct changes_view *view);

/* `paths` may be NULL. With `all`, what was undone and could be applied again counts too. */
int changes_show(const struct changes_request *request, const struct strv *paths, bool all,
                 struct changes_view *view, struct err *e);

/* As move_make(). If an earlier move was cut short, that is what it deals with instead. */
int changes_move(const struct changes_request *request, const struct move *move,
                 struct move_result *result, struct err *e);

/* Adds the paths as snapshots spell them. Each is relative to the project, or absolute and in it.
 * Leaves `out` empty if one is the project itself. */
int changes_resolve_paths(const char *project, const struct strv *given, struct strv *out,
                          struct err *e);

/* The whole id of a conversation that has snapshots in any project, whether it is stored or not. */
int changes_find_id(const char *project, const char *prefix, char **out, struct err *e);
