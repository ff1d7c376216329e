/*
 * network.h - process 1's part in the sandbox's network: wire/network.h says what that is.
 *
 * Nothing here is a wall. The wall is that the sandbox has no device but loopback, or in a pod a
 * NetworkPolicy; and the keeper judges every line whatever the guest says of it.
 */
#pragma once

#include <poll.h>
#include <sys/resource.h>

#include "guest/catcher.h"
#include "guest/resolver.h"

enum {
    NETWORK_TRUNK,
    NETWORK_DOORS,
    NETWORK_VISITS,
    NETWORK_RESOLVER,
    NETWORK_POLLED
};

struct network {
    /* The owner sets these two. */
    void (*send)(void *owner, const struct frame *frame);
    void *owner;

    struct rlimit usual_descriptors; /* as it was before lines needed more; for commands */
    struct trunk trunk;
    struct doors doors;
    int64_t doors_shut_until_ms;
    int visits;
    struct catcher catcher;
    struct resolver resolver;
    bool names_resolve;
};

/* Enough for published ports. Only while process 1 has a single thread. */
int network_start(struct network *network, struct err *e);

/* The way out: the proxy and the resolver. A lodger has none. */
int network_open_doors(struct network *network, const struct guest_setup *setup, struct err *e);

/* Tells commands of the proxy, in place of any that the image names. */
void network_export(const struct network *network, struct strv *env);

/* Takes a frame on TRUNK_CHANNEL or above. False if it breaks the rules. */
bool network_take(struct network *network, const struct frame *frame);

/* Says what to wait for, given how many bytes the host has yet to read. Returns a poll() timeout.
 */
int network_watch(const struct network *network, size_t backlog,
                  struct pollfd polled[NETWORK_POLLED]);

/* To be called after each wait, and after network_take(). */
void network_serve(struct network *network, const struct pollfd polled[NETWORK_POLLED]);
