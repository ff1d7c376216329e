/*
 * ledger_play.h - what each deed does to the entries before it. Private to ledger.h. No I/O.
 */
#pragma once

#include "snapshot/ledger.h"

/* Adds an entry for one line. False, with nothing changed, if that is no deed that could follow. */
bool ledger_play(struct ledger *ledger, const json_t *json);
