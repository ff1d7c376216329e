/*
 * turn.h - what the user does in an open session: a prompt, a command, or a change of model.
 */
#pragma once

#include "front/acp/chat.h"

/* The duty for session/prompt. */
int turn_prompt(struct errand *errand, struct err *e);

/* The duty for session/set_config_option, when the option is the model. */
int turn_switch_model(struct errand *errand, struct err *e);

void turn_announce_commands(const struct link *link);
