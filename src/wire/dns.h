/*
 * dns.h - as much of DNS (RFC 1035) as a resolver needs that makes its answers up.
 *
 * Queries come from sandboxed programs, and nothing in them is believed. No I/O.
 */
#pragma once

#include "wire/network.h"

#define DNS_PORT 53

/* No answer is longer, so none is ever truncated, and no client falls back to TCP. */
#define DNS_MESSAGE_MAX 512

enum dns_status {
    DNS_OK = 0,
    DNS_MALFORMED = 1,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
    uint16_t id, flags;
    enum dns_status status; /* to answer with */
    struct span question;   /* as it came, since clients compare it; empty if it was unreadable */

    /* With DNS_OK: a host name, in lower case with no dot at its end, and whether its IPv4 address
     * is what is wanted. */
    char name[NETWORK_NAME_MAX + 1];
    bool wants_address;
};

/* False if the packet is no query, and must get no answer. Any other gets one, so that its sender
 * does not wait. */
bool dns_parse(struct span packet, struct dns_query *out);

/* Adds the answer, which holds no record if `address` is 0. */
void dns_answer(const struct dns_query *query, uint32_t address, struct buf *out);
