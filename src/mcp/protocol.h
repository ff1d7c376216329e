/*
 * protocol.h - what our MCP client and our MCP server both know of the protocol.
 *
 * It has two eras. The older opens with a handshake. In the stateless one, each request's _meta
 * says what the handshake would have.
 */
#pragma once

#include "base/json.h"

#define MCP_META "io.modelcontextprotocol/" /* starts the keys that the protocol reserves */
#define MCP_CANCELLED "notifications/cancelled"
#define MCP_UNSUPPORTED_VERSION (-32022)

/* Each starts with the newest, and ends with NULL. */
extern const char *const mcp_stateless_versions[], *const mcp_handshake_versions[];

/* The newest of `known` that is offered, or NULL. `offered` is one version, or an array of them. */
const char *mcp_choose_version(const char *const *known, const json_t *offered);

/* A clientInfo or a serverInfo. */
json_t *mcp_our_name(void);
