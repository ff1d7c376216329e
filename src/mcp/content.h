/*
 * content.h - what a server offers and returns, in the forms that a model's server takes. No I/O.
 */
#pragma once

#include "base/json.h"

#define MCP_NAME_SEPARATOR "__"

/* SERVER__TOOL, in at most 64 letters, digits, _ and -; the caller frees it. It ends in a hash of
 * the true name if it had to be shortened, or if `is_taken`. */
char *mcp_tool_name(const char *server, const char *tool, bool is_taken);

/* The input schema of a tool in a list, as that of an object with properties. */
json_t *mcp_tool_schema(const json_t *listed);

/* Adds a call's result as text. Its pictures go to the array `images`, unless that is NULL. */
void mcp_render(const json_t *result, json_t *images, struct buf *out);
