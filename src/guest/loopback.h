/*
 * loopback.h - the address and the route that the sandbox's one device is given.
 *
 * These take CAP_NET_ADMIN and a kernel that can. Each returns whether it worked.
 */
#pragma once

#include "core/core.h"

/* False if an engine has put us in a network that leads somewhere. That may be the host's own, and
 * is not ours to change. */
bool loopback_is_alone(void);

/* Under AI_ADDRCONFIG, glibc looks up no IPv4 address while 127.0.0.1 is the only one here. */
bool loopback_add_address(uint32_t address);

/* Has packets for every other address come back to this machine, where the redirect meets them. */
bool loopback_route_everything(void);
