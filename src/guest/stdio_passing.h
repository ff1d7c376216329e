/*
 * stdio_passing.h - hand a process's stdin, stdout and stderr to another, over a unix socket.
 *
 * They travel beside at least one byte. Both ends must have all three open.
 */
#pragma once

#include "core/span.h"

/* `extra` is one more descriptor to send, or NULL. */
bool stdio_send(int socket_fd, struct span bytes, const int *extra);

/* Makes them this process's own. False unless `size` bytes have come, and as many descriptors as
 * are expected. */
bool stdio_receive(int socket_fd, void *bytes, size_t size, int *extra);
