/*
 * dial_address.h - addresses as the kernel takes them, and what it knows about them.
 */
#pragma once

#include <sys/socket.h>

#include "gate/target.h"

#define ADDRESSES_MAX 16

/* In the order in which to try them. */
struct addresses {
    size_t count;
    struct address items[ADDRESSES_MAX];
};

/* `from` is of AF_INET or AF_INET6. */
struct address address_of_socket(const struct sockaddr *from);

/* Returns a non-blocking socket of `type` that has begun to connect, or a negative errno. */
int address_connect(const struct address *address, uint16_t port, int type);

/* With the unspecified addresses, which lead there too. */
bool address_is_loopback(const struct address *address);

/* Returns 1 if it is one of this machine's, 0 if not, or a negative errno if there is no telling.
 * No packet is sent. */
int address_is_own(const struct address *address);
