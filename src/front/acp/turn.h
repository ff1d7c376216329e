/*
 * turn.h - what the user does in a session: a prompt, a command, or a change of model or mode.
 */
#pragma once

#include "front/acp/chat.h"

/* The duty for session/prompt. */
int turn_prompt(struct errand *errand, struct err *e);

/* The duty for session/set_config_option, when the option is the model. */
int turn_switch_model(struct errand *errand, struct err *e);

/* The duties for session/set_mode, and for the option that is the mode. They may run on any thread,
 * also during a turn. */
int turn_set_mode(struct errand *errand, struct err *e);
int turn_pick_mode(struct errand *errand, struct err *e);

void turn_announce_commands(const struct link *link);
