/*
 * digest.h - the messages that a compaction removes, as one plain text of a given weight.
 *
 * A long digest is what a model is asked to summarise. A short one stands in for the summary.
 */
#pragma once

#include "agent/triage.h"

/* The longest messages are cut, and then the oldest are left out. With `has_tasks`, the tasks that
 * stay are among them. */
void digest_write(const struct triage *triage, bool has_tasks, uint64_t weight, struct buf *out);
