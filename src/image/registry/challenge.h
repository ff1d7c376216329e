/*
 * challenge.h - what a registry's WWW-Authenticate header asks for. No I/O.
 */
#pragma once

#include "core/span.h"

/* Starts zeroed. The texts are those of Bearer, and NULL where it gives none. */
struct challenge {
    bool offers_basic;
    char *realm, *service, *scope;
};

void challenge_drop(struct challenge *challenge);

/* What is malformed is passed over. */
void challenge_parse(const char *header, struct challenge *out);
