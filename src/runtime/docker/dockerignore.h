/*
 * dockerignore.h - the rules of a .dockerignore, as Docker reads them. No I/O.
 *
 * Unlike git's, each pattern starts at the top, and "!" can bring back what lies in a folder that
 * is left out.
 */
#pragma once

#include "core/strv.h"

/* Adds each rule in plain form: "+PATTERN" brings back, and "-PATTERN" leaves out. */
void dockerignore_parse(struct span text, struct strv *rules);

bool dockerignore_excludes(const struct strv *rules, const char *path);

/* False only if nothing in this excluded folder can be brought back. */
bool dockerignore_may_reach_into(const struct strv *rules, const char *folder);
