/*
 * command.h - a tool from a [tools.NAME] table: a command in the sandbox, whose arguments arrive as
 * JSON on stdin and so never meet a shell.
 */
#pragma once

#include "config/extension.h"
#include "tools/tool.h"

/* The extension must outlive it. The caller releases its schema. */
struct tool command_tool(const struct extension *extension);
