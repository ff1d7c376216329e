/*
 * erasure.h - remove a conversation from each place that keeps something of it.
 */
#pragma once

#include "store/catalog.h"

/* Its prompts in the history, its snapshots and, unless `store` is NULL, its messages. The caller
 * has taken its hold, and afterwards calls catalog_purge(). */
int erasure_remove(struct store *store, const char *id, struct err *e);
