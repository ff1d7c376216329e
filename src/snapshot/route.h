/*
 * route.h - works out what a move would do. Only the vault is touched, and the latches.
 */
#pragma once

#include "snapshot/latch.h"
#include "snapshot/move.h"

/* Fills in the move's deed, which starts zeroed, and all of the result that is known beforehand.
 * Fails with MOVE_NOTHING or MOVE_CONFLICT. */
int route_plan(struct latches *latches, const struct ledger *ledger, const struct move *move,
               const struct cancel *cancel, struct deed *deed, struct move_result *result,
               struct err *e);
