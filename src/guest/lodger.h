/*
 * lodger.h - the guest in a place that someone else owns and limits.
 *
 * It is not process 1, may not be root, and may have neighbours. It stays who it was started as,
 * confines nothing, and writes only in the folder that it was stored in. No kernel clears up after
 * it, so it is two processes: the relay, and a parent that outlasts the relay however that ends.
 */
#pragma once

#include "guest/setup.h"

/* Takes what follows LODGER_COMMAND. Returns only in the relay's process, or with a failure. */
int lodger_move_in(char **arguments, struct lodging *out, struct err *e);

/* As much of setup_run() as a lodger may do. Fills in the place, and the variables for commands. */
int lodger_settle(const struct guest_setup *setup, struct place *place, struct strv *env,
                  struct err *e);
