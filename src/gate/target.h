/*
 * target.h - where a connection is going: a name or an address, and a port.
 *
 * Every spelling of a host is brought to one form here, before any rule looks at it. The text of a
 * target holds only letters, digits and "-_.:", so it is safe in any message. No I/O.
 */
#pragma once

#include <netinet/in.h>

#include "core/span.h"
#include "wire/network.h"

/* The sandbox's name for the host's loopback. */
#define TARGET_HOST_ITSELF "host.hutch.internal"

/* IPv6, or IPv4 in its mapped form, ::ffff:a.b.c.d. */
struct address {
    uint8_t bytes[16];
};

struct target {
    char host[NETWORK_NAME_MAX + 1]; /* in lower case, with no brackets and no dot at its end */
    bool is_address;
    struct address address;
    uint16_t port;
};

/* Sets all but the port. Takes a name, IPv6 with or without brackets, or IPv4 in any form that
 * inet_aton() does, such as 0x7f.1. */
bool target_set_host(struct target *target, struct span host);
void target_set_address(struct target *target, const struct address *address);

/* HOST[:PORT], as in a URL. With a `usual_port` of 0, the port must be there. */
bool target_parse(struct span text, uint16_t usual_port, struct target *out);

/* From 1 to 65535. */
bool target_parse_port(struct span text, uint16_t *out);

bool target_equal(const struct target *a, const struct target *b);
bool target_is_host_itself(const struct target *target);

/* "example.com:443", "[::1]:80". Lives until the end of the enclosing block. */
#define TARGET_TEXT_SIZE (NETWORK_NAME_MAX + sizeof "[]:65535")
#define TARGET_TEXT(target) target_text((char[TARGET_TEXT_SIZE]){0}, (target))
const char *target_text(char out[TARGET_TEXT_SIZE], const struct target *target);

/* `ipv4` is in host order. */
struct address address_of_ipv4(uint32_t ipv4);
bool address_to_ipv4(const struct address *address, uint32_t *out);

/* Whether the first `bits` of the 128 are the same. */
bool address_within(const struct address *address, const struct address *base, unsigned bits);
