/*
 * client.h - the tools of one MCP server, of either era: that with a handshake, or the stateless.
 *
 * Nothing that the server says is trusted. One that has died, or let two calls in a row time out,
 * is started again for the next call. One thread at a time may use it.
 */
#pragma once

#include "mcp/peer.h"

#define MCP_TOOLS_MAX 1000

struct mcp_client {
    /* The caller sets these, and zeroes the rest. */
    const char *name;
    struct strv argv, env; /* owned */
    bool is_on_host;
    int64_t timeout_ms, start_timeout_ms;

    const char *version; /* of the protocol, while it runs */
    char *instructions;  /* NULL if it has none */

    struct peer *peer;
    bool is_stateless, has_tools;
    bool shuns_probe; /* it died of one */
    json_int_t last_id;
    unsigned timeouts;
};

/* What a wait on a server needs. The vigil is for a server inside. */
struct mcp_wait {
    const struct sandbox *sandbox;
    struct vigil *vigil;
    const struct cancel *cancel;
};

void mcp_client_drop(struct mcp_client *client);

/* Starts it unless it runs, and does not wait: several may boot at once. */
int mcp_launch(struct mcp_client *client, const struct sandbox *sandbox, struct err *e);

void mcp_stop(struct mcp_client *client);

/* These two launch and greet it if need be. `tools` is an array, and gets those of every page. */
int mcp_list_tools(struct mcp_client *client, const struct mcp_wait *wait, json_t *tools,
                   struct err *e);
int mcp_call_tool(struct mcp_client *client, const struct mcp_wait *wait, const char *name,
                  const json_t *arguments, json_t **result, struct err *e);
