/*
 * lookup.h - the addresses of a name, from the host's resolver, without holding up the loop.
 *
 * getaddrinfo() cannot be interrupted, so each call has a detached thread, which shares no memory
 * with the loop and which nobody waits for. Those who want the same name share one call, and its
 * answer is kept for a short while.
 *
 * A name with a dot means itself alone. One without goes through the host's search list.
 */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "core/err.h"
#include "gate/dial_address.h"

#define LOOKUP_THREADS_MAX 32
#define LOOKUP_CACHE_MAX 256
#define LOOKUP_KEEP_MS 30000
#define LOOKUP_KEEP_FAILURE_MS 2000

struct lookups;

/* The caller sets the first three, zeroes the rest, and keeps it until it is done or cancelled. */
struct lookup {
    const char *name;

    /* With at least one address, or with NULL and the reason. */
    void (*done)(void *context, const struct addresses *found, const struct err *failure);
    void *context;

    bool is_waiting;
    TAILQ_ENTRY(lookup) queue;
};

/* Opens nothing until there is a lookup. */
struct lookups *lookups_new(uv_loop_t *loop);

/* No lookup may be waiting. */
void lookups_free(struct lookups *lookups);

/* `done` may be called from here. */
void lookup_start(struct lookups *lookups, struct lookup *lookup);

/* Does nothing unless it is waiting. */
void lookup_cancel(struct lookups *lookups, struct lookup *lookup);
