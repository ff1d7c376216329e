/*
 * bypass.h - a stream to the guest that does not pass through the engine.
 *
 * An attached stream is copied by two of the engine's processes, which costs more than all of
 * ours together. So the container is given a socket of the keeper's, as GUEST_BYPASS. The guest
 * connects before it has run anything, and the socket takes no second connection.
 *
 * Where the guest cannot connect, as under gVisor or in a virtual machine, it says so with one byte
 * of output, and the attached stream serves instead.
 */
#pragma once

#include "base/cancel.h"

/* A listener; or -1, since a sandbox does as well without. */
int bypass_offer(const char *path);

/* Waits until the guest connects or `attached` is readable. Returns the stream; -EAGAIN for the
 * latter. */
int bypass_accept(int listener, int attached, const struct cancel *cancel, struct err *e);
