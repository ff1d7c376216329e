/*
 * catcher.h - see to it that a connection made with no proxy arrives at a door.
 *
 * On first need it sets up the redirect, so a sandbox that looks up no name pays nothing for it.
 * Where that is refused, each name gets a door of its own for each of a few ports.
 */
#pragma once

#include "guest/doors.h"

struct catcher {
    struct doors *doors;
    enum {
        CATCHER_UNDECIDED,
        CATCHER_REDIRECTS,
        CATCHER_LISTENS,
    } way;
    bool routes_everything;
    uint32_t ports[ROUTING_PORTS_MAX + 2];
    size_t port_count;
};

void catcher_init(struct catcher *catcher, struct doors *doors);

/* For an address that the resolver is about to give out, for the first time or again. */
void catcher_cover(struct catcher *catcher, uint32_t address);

void catcher_widen(struct catcher *catcher, const struct routing *routing);
