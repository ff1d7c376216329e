/*
 * rule.h - a set of targets, as a user writes it after --allow, --deny or a secret's "@". No I/O.
 *
 *     example.com    *.example.com    *    10.1.2.3    10.0.0.0/8    [fd00::1]    fd00::/8
 *
 * Any of them may end in :PORT, :FIRST-LAST or :*, and IPv6 is then in brackets. A leading "!"
 * denies. With no port, a rule that allows means 80 and 443, and one that denies means all.
 */
#pragma once

#include "core/err.h"
#include "gate/target.h"

struct rule {
    enum {
        RULE_NAME,
        RULE_BELOW, /* every name that ends in a dot and this one */
        RULE_RANGE, /* of addresses; it may be a single one */
        RULE_ANY,
    } kind;
    bool denies;
    struct target base;
    unsigned bits;                  /* of a range, out of 128 */
    uint16_t first_port, last_port; /* 0 for 80 and 443 */
};

/* The message says what is wrong and how to write it, and starts with the text in quotes. */
int rule_parse(struct span text, struct rule *out, struct err *e);

/* A name matches no range here: what it resolves to is a target of its own. */
bool rule_matches(const struct rule *rule, const struct target *target);
