/*
 * traffic.h - `hutch net log`: what a running sandbox has tried to reach, as a table or as JSON.
 */
#pragma once

#include "sandbox/running.h"

int traffic_print(const struct running_sandbox *sandbox, bool as_json, const struct cancel *cancel,
                  struct err *e);

/* Adds the table's rows for /net, whose words they use. */
int traffic_add_table(const char *socket_path, struct buf *out, const struct cancel *cancel,
                      struct err *e);
