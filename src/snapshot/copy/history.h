/*
 * history.h - whether a repository could reveal a hidden path.
 *
 * Only its objects and its index are read. Its config is not obeyed, and nothing is run.
 */
#pragma once

#include "snapshot/copy/veil.h"

#define HISTORY_OBJECTS_MAX 500000

struct history;

/* Looks at the index and at every commit, also those that no ref leads to. Fails, saying why, if
 * one has a hidden path or if that cannot be ruled out. `prefix` leads from the project to the work
 * tree. `folder` has the index, and `common` the objects. */
int history_search(const struct veil *veil, const char *prefix, const char *folder,
                   const char *common, const struct cancel *cancel, struct history **out,
                   struct err *e);
void history_drop(struct history **history);

/* Whether a file of the repository's folder may be handed over. Objects that the search did not
 * come by may not: a hidden file that was once staged has left its content among them. */
bool history_vouches_for(const struct history *history, const char *path);
