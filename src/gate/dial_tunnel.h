/*
 * dial_tunnel.h - ask a company's proxy for a tunnel, on a socket that is connected to it.
 *
 * Not a byte is read past the proxy's reply, since a server may be the first to speak.
 */
#pragma once

#include <uv.h>

#include "gate/upstream.h"

struct tunnel;

/* Takes `fd`, and borrows `upstream`. `done` takes the socket back, or gets -1 and the reason. It
 * is called once, from the loop and never from here, and the tunnel is gone by then. */
int tunnel_start(uv_loop_t *loop, int fd, const struct upstream *upstream,
                 const struct target *target,
                 void (*done)(void *context, int fd, const struct err *failure), void *context,
                 struct tunnel **out, struct err *e);

void tunnel_cancel(struct tunnel *tunnel);
