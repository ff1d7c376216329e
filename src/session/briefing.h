/*
 * briefing.h - what a model is told before its task.
 */
#pragma once

#include "sandbox/shell.h"
#include "session/project.h"

/* How every system prompt starts, so that servers can cache it. */
const char *briefing_system_prompt(const struct settings *settings);

/* Looks around the sandbox and describes it, which saves the model its first few calls. Fails only
 * if it is cancelled or the sandbox is lost. */
int briefing_survey(const struct sandbox *sandbox, const struct project *project,
                    const struct cancel *cancel, struct buf *out, struct err *e);

/* The part of that which needs no sandbox: the network, secrets, ports and --setup. */
void briefing_describe_terms(const struct project *project, const struct gate_spec *gate,
                             bool can_ask, struct buf *out);
