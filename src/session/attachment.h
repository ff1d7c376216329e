/*
 * attachment.h - the files of --attach, as messages that stand before the first prompt.
 *
 * They are read on the host, before the sandbox starts. An earlier sandbox may have left links in
 * the project, so none that leads out of it is followed.
 */
#pragma once

#include "agent/agent.h"
#include "session/project.h"

/* A zeroed struct has none. */
struct attachments {
    struct message *messages;
    size_t count;
};

void attachments_drop(struct attachments *attachments);

/* Any failure but a cancel is a usage error. */
int attachments_read(struct attachments *out, const struct settings *settings,
                     const struct project *project, const struct notifier *notifier,
                     const struct cancel *cancel, struct err *e);

/* Hands the agent those that it does not have yet. Fails if its recorder does. */
int attachments_tell(struct attachments *attachments, struct agent *agent, struct err *e);
