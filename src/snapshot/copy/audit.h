/*
 * audit.h - whether a repository could reveal a hidden path.
 *
 * Only its objects and its index are read. Its config is not obeyed, and nothing is run.
 */
#pragma once

#include "snapshot/copy/veil.h"

#define AUDIT_OBJECTS_MAX 500000

struct audit;

/* Looks at the index and at every commit, also those that no ref leads to. Fails, saying why, if
 * one has a hidden path or if that cannot be ruled out. `prefix` leads from the project to the work
 * tree. `folder` has the index, and `common` the objects. */
int audit_repository(const struct veil *veil, const char *prefix, const char *folder,
                     const char *common, const struct cancel *cancel, struct audit **out,
                     struct err *e);
void audit_drop(struct audit **audit);

/* Whether a file of the repository's folder may be handed over. Objects that the search did not
 * come by may not: a hidden file that was once staged has left its content among them. */
bool audit_vouches_for(const struct audit *audit, const char *path);
