/*
 * session.h - one conversation, put together from the settings: a model, a sandbox and the agent.
 *
 * Front ends hold one of these and no logic of their own. It must not be moved once it is open.
 */
#pragma once

#include "agent/agent.h"
#include "session/archive.h"
#include "session/attachment.h"
#include "session/checkpoints.h"
#include "session/kit.h"
#include "session/logbook.h"
#include "session/patch_file.h"
#include "session/project.h"
#include "session/review.h"

struct session {
    char id[7];          /* a front end that has promised one may set it before the session opens */
    struct brake *brake; /* and one with many conversations this, for its model */
    struct notifier notifier;
    struct project project;
    struct logbook logbook;
    struct archive archive;
    struct checkpoints checkpoints;
    struct patch_file patch;
    struct review review;
    struct kit kit;
    struct attachments attachments; /* of --attach, and notes on what the user has done */
    struct attachments enclosures;  /* of the next prompt alone */
    struct sandbox *sandbox;        /* NULL until it has started */
    struct shell shell;
    struct agent agent;
    struct buf survey; /* goes in front of the first prompt */
};

/* Returns STATUS_DONE, or how it failed. A dry run starts nothing. `session` starts zeroed, and
 * needs dropping either way. The settings must outlive it. */
enum status session_open(struct session *session, const struct settings *settings,
                         struct event_sink sink, const struct cancel *cancel, struct err *e);

/* In place of that: finds what can be found wrong with no model and no sandbox, and starts nothing.
 * The settings are those of a dry run. */
enum status session_check(struct session *session, const struct settings *settings,
                          struct event_sink sink, const struct cancel *cancel, struct err *e);

/* As agent_run(). */
void session_ask(struct session *session, const char *prompt, const struct cancel *cancel,
                 struct outcome *outcome);

/* Ends the MCP servers, saves a copy's last changes, ends the sandbox and writes --patch. If that
 * fails, an outcome that was done is no longer. What the session knows can still be read. */
void session_end(struct session *session, const struct cancel *cancel, struct outcome *outcome);

/* Returns once the sandbox is gone, and the conversation is free for another to hold. */
void session_drop(struct session *session);
