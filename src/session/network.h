/*
 * network.h - from the settings to the gate that they describe.
 */
#pragma once

#include "config/option.h"
#include "gate/accord.h"

#define SECRET_LENGTH_MIN 8
#define SECRET_LENGTH_MAX 8192

struct network {
    struct strv placeholders; /* NAME=PLACEHOLDER, for the environment inside */
    struct strv texts;        /* that the spec borrows */
    struct buf company_roots; /* those of --ca-file */
    char *hindrance;          /* why the network is off though nobody turned it off; or NULL */
};

void network_drop(struct network *network);

/* Any failure is a usage error. `env` is what --env comes to. `network` and `gate` start zeroed,
 * and the gate's rules are the caller's to drop. */
int network_resolve(const struct settings *settings, const struct strv *env,
                    struct network *network, struct gate_spec *gate, struct err *e);

/* Fails if `text`, which is bound for the sandbox, holds the value of a secret. `what` names it. */
int network_check_kept_out(const struct gate_spec *gate, const char *what, const char *text,
                           struct err *e);

/* What to ask of a network that is running. Borrows from the gate. */
struct wish network_wish(const struct settings *settings, const struct gate_spec *gate);

bool network_has_allowed_hosts(const struct gate_spec *gate);

/* In a few words, for the user. */
const char *network_summary(const struct gate_spec *gate, bool can_ask);
