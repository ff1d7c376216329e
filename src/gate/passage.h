/*
 * passage.h - one connection out of the sandbox, from its greeting to its end:
 *
 *     greeting -> verdict -> (question) -> dial -> inspection
 *
 * A passage is the filter of its line, and is freed with it.
 */
#pragma once

#include "gate/audience.h"
#include "gate/dial.h"
#include "gate/seal.h"
#include "gate/secret.h"
#include "wire/trunk.h"

/* What all passages share. */
struct gatehouse {
    const struct gate_spec *spec;
    struct policy policy;
    struct audience audience;
    struct journal journal;
    struct dialer *dialer;
    struct authority *authority; /* NULL until it is needed */
    struct matchers matchers;
    LIST_HEAD(, passage) passages;
    size_t held_bytes; /* of what their clients have sent */
};

/* With no target, the client is to name one, as to a proxy. */
void passage_start(struct gatehouse *house, struct line *line, const struct target *target);

/* After a change of rules or of consent: lets those go on that waited for it, and cuts off those
 * that it forbids. */
void passages_review(struct gatehouse *house);
