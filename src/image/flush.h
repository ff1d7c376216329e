/*
 * flush.h - wait until layers are on the disk.
 */
#pragma once

#include "image/slot.h"

/* Those that are not held are passed over. The first must be. */
int flush_layers(const struct slot *layers, size_t count, struct err *e);
