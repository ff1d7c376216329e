/*
 * relay.h - all that process 1 does once it is set up: fork a worker for each operation, and pass
 * frames between the workers' sockets and the host's stream, which the network shares.
 *
 * It never blocks and never opens a user's file, so nothing that an operation meets can stall it.
 */
#pragma once

#include "guest/setup.h"

/* Returns when the host has gone. */
int relay_run(struct lodging lodging, struct err *e);
