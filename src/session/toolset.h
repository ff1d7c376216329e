/*
 * toolset.h - the tools of one conversation, in a fixed order: the built-in ones, skill, those of
 * the config, and those of MCP servers. --tools chooses among them.
 */
#pragma once

#include "agent/consent.h"
#include "session/guides.h"
#include "session/servers.h"
#include "tools/skill.h"

#define TOOLSET_MAX 128 /* what OpenAI's API takes */

/* Starts zeroed, and must not move. */
struct toolset {
    const struct tool *offered[TOOLSET_MAX + 1]; /* ends with NULL */
    size_t count;

    struct tool skill;
    struct tool *commands;
    size_t command_count;
    struct guided *guided;
};

void toolset_drop(struct toolset *toolset);

/* Checks all that can be without a sandbox: clashes, and the names in --tools. The skills
 * may be filled in later. */
int toolset_prepare(struct toolset *toolset, const struct settings *settings, struct skills *skills,
                    struct err *e);

/* Those that no tool or server from outside may have. */
void toolset_add_reserved_names(struct strv *names);

bool toolset_wants(const struct settings *settings, const char *name);

/* Fills `offered`. All that is given must outlive the set. The servers and guides may be NULL. */
int toolset_complete(struct toolset *toolset, const struct settings *settings,
                     const struct servers *servers, struct guides *guides, struct err *e);

/* Applies --ask, which may name a tool that --tools leaves out, or a whole server. Call it first
 * with no servers, and again once they have started. */
int toolset_require_consent(const struct toolset *toolset, const struct settings *settings,
                            const struct servers *servers, struct consent *consent, struct err *e);
