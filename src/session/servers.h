/*
 * servers.h - a conversation's MCP servers, from their settings to their tools.
 */
#pragma once

#include "session/project.h"
#include "tools/served.h"

/* Starts zeroed. */
struct servers {
    struct mcp_client *clients;
    size_t count;
    struct served **tools; /* by server, then by name */
    size_t tool_count;
};

void servers_drop(struct servers *servers);

/* Chooses those that --tools leaves a use for, and starts none. A failure is a usage error. */
int servers_prepare(struct servers *servers, const struct settings *settings,
                    const struct project *project, const struct notifier *notifier, struct err *e);

/* Starts them, and learns their tools. One that fails is left out with a notice, unless --tools
 * names it: that is -EINVAL. */
int servers_start(struct servers *servers, const struct settings *settings,
                  const struct sandbox *sandbox, const struct cancel *cancel, struct err *e);

/* Each starts again with its next call, in whichever sandbox that has. */
void servers_stop(struct servers *servers, bool on_host_too);

/* Whether a name in --tools may be that of one of the server's tools, or is the server's own. */
bool servers_could_mean(const char *server, struct span name);
