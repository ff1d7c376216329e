/*
 * tail.h - a pipe that never fills, and of which only the end is kept: for a child's stderr.
 */
#pragma once

#include "core/err.h"

struct tail;

/* Returns the end to write to. A thread reads the other. */
int tail_start(struct tail **out, struct err *e);

/* The last 2 KiB of all that has been written by now; the caller frees it. */
char *tail_read(struct tail *tail);

void tail_drop(struct tail **tail);
