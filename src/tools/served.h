/*
 * served.h - a tool that an MCP server offers.
 */
#pragma once

#include "mcp/client.h"
#include "tools/tool.h"

struct served {
    struct tool tool;
    struct mcp_client *client;
    char *true_name; /* as the server knows it */
};

/* From an entry of the server's list, which has a name. Takes `name`, that for the model. */
struct served *served_new(struct mcp_client *client, const json_t *listed, char *name);
void served_free(struct served *served);
