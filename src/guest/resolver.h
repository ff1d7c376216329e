/*
 * resolver.h - give each name an address on loopback, for programs that know of no proxy.
 *
 * Nothing is looked up: a query would be a way out. Whether the name exists, and may be reached,
 * is for the gate to say once a program connects.
 */
#pragma once

#include <limits.h>

#include "wire/message.h"
#include "wire/network.h"

struct resolver {
    /* The owner sets these two. It is told of each such answer before the program is. */
    void (*on_answer)(void *owner, struct naming naming, bool is_new);
    void *owner;

    int fd; /* readable when resolver_serve() has work; -1 if there is no resolver */
    char own_name[HOST_NAME_MAX + 1];
    char **names; /* GUEST_NAMES_MAX of them, from the first answer on */
    size_t next;
};

/* Listens, and has /etc/resolv.conf say so. False if programs will not find it. */
bool resolver_start(struct resolver *resolver, const struct guest_setup *setup);

/* Answers some of the queries that wait. */
void resolver_serve(struct resolver *resolver);
