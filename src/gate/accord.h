/*
 * accord.h - whether a client may share a network that another client has set up. No I/O.
 *
 * Whatever the newcomer names must be as it says. The rest it takes as it finds it.
 */
#pragma once

#include "core/err.h"
#include "gate/spec.h"

#define ACCORD_REFUSED (-EBADE)

/* A zeroed one asks for nothing. */
struct wish {
    struct gate_spec gate;
    bool names_mode, names_proxy; /* these two have a value even if the user gave none */
};

/* The message goes on from "it is running ". Both have been through the codec, so no text is NULL.
 */
int accord_check(const struct gate_spec *running, const struct wish *wish, struct err *e);

/* The same network with no secret's value and no proxy's password, for a newcomer to see. */
struct gate_spec accord_conceal(const struct gate_spec *running);

/* Adds, as flags with a space in front, what the running network allows beyond the wish. */
void accord_list_excess(const struct gate_spec *running, const struct gate_spec *wished,
                        struct buf *out);
