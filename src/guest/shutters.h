/*
 * shutters.h - scans a copy in which modes shut out their own owner, as after `chmod 0`.
 *
 * What a scan cannot read would be lost with the sandbox, so it is opened up for the while.
 */
#pragma once

#include "guest/inventory.h"

/* As scan_take(). `opened` gets the paths with their true modes, and is indexed. The root is
 * not among them: no snapshot has its mode, and nothing works while it is shut. */
int shutters_scan(const char *root, const struct scan_rules *rules, struct inventory *opened,
                  struct scan **out, struct err *e);

void shutters_close(const char *root, const struct inventory *opened);
