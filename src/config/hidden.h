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

/* Adds that of each text. Where the names that one begins with lead through a link to another place
 * in the project, it also adds a pattern for that place. */
void hidden_add_patterns(const struct strv *texts, const char *project, struct strv *patterns);

/* Whether such patterns match a path in the project, or a folder on the way to it. */
bool hidden_covers(const struct strv *patterns, const char *path);
