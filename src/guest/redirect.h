/*
 * redirect.h - have nftables bring connections to one listener, whatever their address and port.
 *
 * That covers every port, and leaves every port free for a server inside. In nft's words:
 *
 *     table ip hutch {
 *         chain output {
 *             type nat hook output priority -100
 *             ip protocol tcp ip daddr != 127.0.0.0/8 dnat to LISTENER
 *             ip protocol tcp ip daddr >= FIRST-NAME ip daddr < AFTER-LAST-NAME dnat to LISTENER
 *         }
 *     }
 *
 * The first rule meets nothing until there is a route for such addresses.
 */
#pragma once

#include "wire/network.h"

/* All or nothing. False without CAP_NET_ADMIN, or if the kernel has no nftables or no NAT. */
bool redirect_install(struct line_opening listener);
