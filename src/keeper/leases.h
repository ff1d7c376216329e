/*
 * leases.h - the clients that have a share in a keeper's sandbox. See runtime/lease.h.
 */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "keeper/lookout.h"
#include "wire/channel.h"

struct lease {
    LIST_ENTRY(lease) siblings;
    struct channel channel;
    uv_poll_t poll;
    struct leases *leases;
};

/* Starts zeroed. The owner sets the members of the first group before leases_start(). */
struct leases {
    const struct gate_spec *network;
    const struct strv *added_rules;
    struct lookout *lookout;
    bool admits;

    LIST_HEAD(, lease) all;
    struct buf greeting;
    bool stays;
    uv_loop_t *loop;
    void (*on_deserted)(void *context);
    void *context;
};

/* Closes them all. The loop has ended. */
void leases_drop(struct leases *leases);

/* The first client's. Takes `fd`. The channel lives until the loop runs. */
struct channel *leases_add_first(struct leases *leases, int fd);

/* The callback comes when the last client has left, unless one has told the sandbox to stay; and
 * when one ends it for all. The leases that are left then are kept, for the keeper's last words. */
void leases_start(struct leases *leases, uv_loop_t *loop, void (*on_deserted)(void *context),
                  void *context);
void leases_stop(struct leases *leases);

/* Tells the first client what it has got, and later each joiner. */
void leases_greet(struct leases *leases, struct span greeting);

/* Takes `fd`, on which a FRAME_HELLO with this body has come. */
void leases_join(struct leases *leases, int fd, struct span body);

void leases_send(struct leases *leases, enum frame_type type, struct span body);
