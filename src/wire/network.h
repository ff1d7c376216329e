/*
 * network.h - what keeper and guest tell each other about the sandbox's network.
 *
 * A sandbox has loopback and nothing else. The guest listens there, as a proxy and at the addresses
 * that its resolver gives out, and hands each connection to the keeper unread: see trunk.h.
 * Addresses here are IPv4, in host order.
 */
#pragma once

#include "wire/codec.h"

/* Operations have the channels below this one, and lines those above. */
#define TRUNK_CHANNEL 0x80000000U

/* The proxy and the resolver. */
#define GUEST_GATE_ADDRESS 0x7f4d0001U
#define GUEST_GATE_HOST "127.77.0.1"

/* The resolver gives each name one of these, from 127.77.1.0 on, and then starts over. */
#define GUEST_NAMES_ADDRESS 0x7f4d0100U
#define GUEST_NAMES_MAX 4096U

#define NETWORK_NAME_MAX 253

/* FRAME_OPEN of a line. Up: where a program was connecting to, or zeroes if to the proxy. Down:
 * the port inside to connect to. */
struct line_opening {
    uint32_t address, port;
};

/* FRAME_NOTICE on TRUNK_CHANNEL, up, before the resolver first gives this answer. */
struct naming {
    uint32_t address;
    const char *name; /* in lower case, with no dot at its end */
};

#define ROUTING_PORTS_MAX 32

/* FRAME_CONTROL on TRUNK_CHANNEL, down: what else is worth catching. It only ever adds. */
struct routing {
    bool addresses; /* connections to any address, and not just to those of names */

    /* For a guest that cannot catch every port: these, beside 80 and 443. */
    uint32_t port_count, ports[ROUTING_PORTS_MAX];
};

bool line_opening_code(struct codec *c, struct line_opening *m);
bool naming_code(struct codec *c, struct naming *m);
bool routing_code(struct codec *c, struct routing *m);
