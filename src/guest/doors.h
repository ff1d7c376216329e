/*
 * doors.h - the sockets at which programs reach the gate. Each connection becomes a line, unread.
 */
#pragma once

#include <netinet/in.h>

#include "wire/trunk.h"

/* Above the ports that the kernel hands out, and none that a known server wants: a listener here
 * keeps every other from 0.0.0.0 with the same port. */
#define PROXY_PORT 61877
#define REDIRECT_PORT 61878

#define DOORS_MAX 128

enum door_kind {
    DOOR_PROXY,    /* the program will say where it wants to go */
    DOOR_REDIRECT, /* the kernel knows where it was going */
    DOOR_NAME,     /* it was going to this very address and port */
};

struct door {
    enum door_kind kind;
    struct line_opening at;
    int fd;
    uint64_t last_wanted;
};

struct doors {
    int epoll; /* readable when doors_admit() has work */
    struct door items[DOORS_MAX];
    size_t count;
    uint64_t wanted_count;
};

static inline struct sockaddr_in ipv4_endpoint(uint32_t address, uint32_t port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(address)}};
}

/* A non-blocking TCP socket, to listen or to connect with; or -1. */
int socket_for_lines(int family);

int doors_init(struct doors *doors, struct err *e);

/* Listens there, unless it does already. With DOORS_MAX open, the DOOR_NAME that was asked for
 * longest ago makes room. */
int doors_open(struct doors *doors, enum door_kind kind, struct line_opening at, struct err *e);

/* Opens lines for some of the connections that wait, as far as the trunk has room. False if the
 * kernel was short of descriptors or memory, so that trying again at once would only spin. */
bool doors_admit(struct doors *doors, struct trunk *trunk);
