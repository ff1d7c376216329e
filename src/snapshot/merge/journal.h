/*
 * journal.h - the record of a landing, from before its first write until it is closed.
 *
 * It names the two snapshots and nothing else: how far a landing got is read off the project.
 */
#pragma once

#include "snapshot/merge/landing.h"

/* When this returns, the journal and both snapshots outlast a power cut. */
int journal_write(struct vault *vault, const struct landing *landing, struct err *e);
