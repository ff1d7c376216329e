/*
 * pathmap.h - the same file's path on the host and in the sandbox, by the project's mounts.
 *
 * This is spelling alone: no link is followed and no file is touched. A path from inside is not
 * trusted, so ".." is resolved first and never leads out of a mount.
 */
#pragma once

#include "session/project.h"

/* Both take an absolute path, and return one that the caller frees, or NULL if the other side has
 * no such place. A copy counts as a mount. A hidden or private path has no other side. */
char *pathmap_to_host(const struct project *project, const char *inside);
char *pathmap_to_inside(const struct project *project, const char *on_host);

/* The path with no ".", ".." or needless slash, which the caller frees. NULL unless it is absolute
 * and shorter than PATH_MAX. */
char *pathmap_normal(const char *path);
