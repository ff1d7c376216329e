/*
 * exposure.h - paths on the host that a sandbox can write, or could once.
 *
 * A link there may have been planted, so it is followed only while it stays in that folder.
 */
#pragma once

#include "session/project.h"

/* The project or writable volume that holds a real path, or NULL if no sandbox can change it. */
const char *exposure_folder(const struct project *project, const char *path);

/* As realpath(). Fails with -ELOOP if a link there leads out, or to hutch's own files, and
 * with -EACCES for a hidden path. */
int exposure_resolve(const struct project *project, const char *path, char **out, struct err *e);
