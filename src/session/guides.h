/*
 * guides.h - AGENTS.md: the user's, the project's, and those of the project's folders.
 *
 * The first two go in the system prompt. The others are named there, and each is added to the
 * result of the first call that touches its folder, and again once the model may have lost it.
 */
#pragma once

#include <stdatomic.h>

#include "session/excerpt.h"
#include "tools/tool.h"

#define GUIDES_NESTED_MAX 200

struct guides {
    char *root; /* the project, inside */
    struct excerpt users, projects;
    char *users_path;
    struct strv folders; /* that hold one, as they are named inside; a parent before its children */
    atomic_uint told[GUIDES_NESTED_MAX]; /* 1 + the epoch in which it last was, or 0 */
};

void guides_drop(struct guides *guides);

/* One that cannot be read is skipped with a notice. Fails only if it is cancelled or the sandbox is
 * lost. `guides` starts zeroed. */
int guides_find(struct guides *guides, const struct project *project, const struct sandbox *sandbox,
                const struct cancel *cancel, struct err *e);

/* About how much guides_describe() would add, given all the room that it wants. */
size_t guides_bytes(const struct guides *guides);

/* For the system prompt, cut to about `bytes` with a notice. */
void guides_describe(const struct guides *guides, size_t bytes, const struct notifier *notifier,
                     struct buf *out);

/* After a call: adds those that apply to its path or directory, and have not been shown yet.
 * Several threads may call it at once. */
void guides_tell(struct guides *guides, const struct tool_context *context, const json_t *arguments,
                 struct buf *out);
