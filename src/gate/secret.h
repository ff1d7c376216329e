/*
 * secret.h - the secrets of one connection: swapped in on the way out, masked on the way back.
 *
 * No I/O. The specs are borrowed.
 */
#pragma once

#include "gate/spec.h"
#include "gate/target.h"

struct secrets;

/* Those of the spec's that are bound to the target; NULL if none is. */
struct secrets *secrets_new(const struct gate_spec *spec, const struct target *target);
void secrets_free(struct secrets *secrets);
