/*
 * options.h - from the parameters of a `create` to settings.
 */
#pragma once

#include "config/flags.h"
#include "serve/rpc/call.h"

/* The groups of options that describe a sandbox with no model. */
#define RPC_OPTION_GROUPS (OPTIONS_SANDBOX | OPTIONS_NETWORK)

/* The call's options beat `ours`, this process's flags. `settings` is as for settings_load(). */
int rpc_load_settings(const struct rpc_call *call, const struct flags *ours,
                      struct settings *settings, struct err *e);
