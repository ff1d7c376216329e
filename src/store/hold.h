/*
 * hold.h - a conversation has one writer at a time.
 *
 * A hold is a lock on one byte of an empty file. It belongs to a struct store, so it also counts
 * between threads, and the kernel lets it go however the process ends.
 */
#pragma once

#include "store/store.h"

/* Until the store is dropped. -EBUSY if another has it. The conversation need not exist. */
int hold_take(struct store *store, const char *id, struct err *e);

bool hold_is_anothers(struct store *store, const char *id);
