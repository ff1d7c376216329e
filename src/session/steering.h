/*
 * steering.h - what the user can do to an open conversation besides asking. Between prompts only,
 * unless it says otherwise.
 */
#pragma once

#include "model/menu.h"
#include "session/session.h"

/* What its model's server offers. `menu` starts zeroed. */
int steering_list_models(struct session *session, struct menu *menu, const struct cancel *cancel,
                         struct err *e);

/* Goes on with another model of the same server. After a failure it has the old one. */
int steering_switch_model(struct session *session, const char *name, const struct cancel *cancel,
                          struct err *e);

/* As agent_compact(). */
void steering_compact(struct session *session, const struct cancel *cancel,
                      struct outcome *outcome);

struct window_use {
    uint64_t used_tokens;   /* by the conversation as it stands: an estimate */
    uint64_t window_tokens; /* 0 if it is unknown */
};

/* An event sink may call this too. */
struct window_use steering_window_use(const struct session *session);
