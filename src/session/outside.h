/*
 * outside.h - the terms on which an MCP server runs on the host: few variables, and no program or
 * script that a sandbox could have written.
 */
#pragma once

#include "session/project.h"

/* HOME, PATH and the like. The PATH has no relative folder, and none that a sandbox can write. */
void outside_add_variables(const struct project *project, struct strv *env);

/* Refuses a command that names such a file or would find one by the PATH in `env`. Folders pass,
 * and so does the value of a long option, unless it is named like a script. */
int outside_check_command(const struct project *project, const struct strv *argv,
                          const struct strv *env, struct err *e);
