/*
 * authorities.h - have the programs in a sandbox believe the gate, and the user's company.
 *
 * The image's own files may be read-only, and are left alone: a bundle goes into the scratch
 * folder, and variables point at it.
 */
#pragma once

#include "sandbox/sandbox.h"

/* Adds to the sandbox's environment. Does nothing unless it has an authority, or there are
 * `company_roots`. */
int authorities_install(struct sandbox *sandbox, struct span company_roots,
                        const struct cancel *cancel, struct err *e);
