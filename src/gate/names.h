/*
 * names.h - which name the guest's resolver has given each of its addresses. No I/O.
 *
 * A guest that lies here gains nothing: it is the name that is judged, and then looked up.
 */
#pragma once

#include "gate/target.h"

/* Starts zeroed. */
struct names {
    char **by_address;
};

void names_drop(struct names *names);

/* False if the address is none of the resolver's. */
bool names_learn(struct names *names, const struct naming *naming);

/* Where a program meant to go. False if that is no host and port. */
bool names_find(const struct names *names, const struct line_opening *opening, struct target *out);
