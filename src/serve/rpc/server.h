/*
 * server.h - `hutch rpc`: sandboxes on stdin and stdout, as docs/rpc.md describes.
 *
 * The client is the user's own program. It may name any file of theirs, and may die at any moment.
 */
#pragma once

#include "config/flags.h"

/* `flags` are the defaults of each sandbox. Returns once all are left: 0 after the end of the
 * input, CANCEL_INTERRUPTED after a signal, or why it could not go on. */
int rpc_serve(const struct flags *flags, int signals_fd, struct err *e);
