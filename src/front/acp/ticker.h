/*
 * ticker.h - a running command's output, as updates of its tool call.
 *
 * Each update replaces the last, so only the end of the output is sent, a few times a second. A
 * thread does that, or what comes just before a long silence would wait for the end of it.
 */
#pragma once

#include "front/acp/link.h"

struct ticker;

struct ticker *ticker_start(const struct link *link, const char *call_id);

void ticker_add(struct ticker *ticker, struct span output);

/* Nothing is sent once this returns. Takes NULL. */
void ticker_drop(struct ticker **dropped);
