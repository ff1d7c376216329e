/*
 * hidden.h - the patterns of --hide.
 *
 * One that could never match is refused, since whoever gave it counts on something being hidden.
 */
#pragma once

#include "core/err.h"
#include "core/strv.h"

/* For the option table. */
int hidden_check(const char *text, struct err *e);

/* The pattern as fs/glob.h takes it, with no slash at its end. The caller frees it. */
char *hidden_pattern(const char *text);

/* Where the names that such a pattern begins with lead through a link to another place in the
 * project, a pattern for that place, which the caller frees. Otherwise NULL. */
char *hidden_behind_link(const char *pattern, const char *project);

/* Whether such patterns match a path in the project, or a folder on the way to it. */
bool hidden_covers(const struct strv *patterns, const char *path);
