/*
 * kit.h - what the model is given for a whole conversation: its tools and its system prompt.
 *
 * Both are settled at the start and never change, so that a server's cache of them stays good.
 */
#pragma once

#include "agent/agent.h"
#include "session/toolset.h"

/* Starts zeroed, and must not move. */
struct kit {
    struct toolset tools;
    const struct settings *settings;
    struct excerpt instructions;
    struct guides guides;
    struct skills skills;
    struct servers servers;
    bool is_unfitted; /* the window mattered, and was unknown */
};

/* Call it while the sandbox still runs, so that servers there can end in good order. */
void kit_drop(struct kit *kit);

/* Before the sandbox starts, since it adds to the project's mounts. A failure is a usage error. */
int kit_prepare(struct kit *kit, const struct settings *settings, struct project *project,
                const struct notifier *notifier, struct agent *agent, struct err *e);

/* Fills in the tools, and rewrites the agent's system prompt to fit its model's window. Call it
 * before the first request. */
enum status kit_complete(struct kit *kit, const struct project *project,
                         const struct sandbox *sandbox, struct agent *agent,
                         const struct cancel *cancel, struct err *e);

/* If a run has overflowed a window that the kit could not be fitted to, adds what to do. */
void kit_explain(const struct kit *kit, const struct model *model, struct outcome *outcome);
