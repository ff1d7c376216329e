/*
 * repository.h - the repositories of a project, for its copy.
 *
 * Each becomes a .git folder in its work tree that needs nothing else, wherever it lies on the
 * host. Its files are only read, and git is not run.
 */
#pragma once

#include "snapshot/copy/cargo.h"

/* In the copy's own repository: "^ID" on a line for each ref that it started with. */
#define REPOSITORY_START ".git/hutch-start"

/* Those in the project's folder and in the folders among the cargo's changes. One that is over the
 * budget, or could reveal a hidden path, is left out with a notice. */
int repositories_produce(const struct cargo *cargo, int project_fd, struct parcel_sink sink,
                         struct err *e);
