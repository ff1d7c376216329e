/*
 * attachment.h - files and notes, as messages that wait to stand before a prompt.
 *
 * Those of --attach are read on the host, before the sandbox starts. An earlier sandbox may have
 * left links in the project, so none that leads out of it is followed. The model could pass on to
 * the sandbox whatever it reads, so the settings' keys and secrets are masked in all of them.
 */
#pragma once

#include "agent/agent.h"
#include "session/project.h"

#define ATTACHMENT_BYTES_MAX (4 * MIB)

/* A zeroed struct has none. */
struct attachments {
    struct message *messages;
    size_t count;
    size_t bytes; /* of the files as they were given */
};

void attachments_drop(struct attachments *attachments);

/* Text or a picture, by its content. */
int attachments_add(struct attachments *attachments, const char *name, struct span bytes,
                    const struct settings *settings, const struct notifier *notifier,
                    struct err *e);

/* Words of hutch's own, which a compaction may drop. */
void attachments_note(struct attachments *attachments, const char *text,
                      const struct settings *settings);

/* Those of --attach. Any failure but a cancel is a usage error. */
int attachments_read(struct attachments *out, const struct settings *settings,
                     const struct project *project, const struct notifier *notifier,
                     const struct cancel *cancel, struct err *e);

/* Hands them to the agent. Fails if its recorder does. */
int attachments_tell(struct attachments *attachments, struct agent *agent, struct err *e);
