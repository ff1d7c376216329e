/*
 * demands.h - hold an engine to what the user asked for by name: limits, an OCI runtime and GPUs.
 *
 * Engines drop what they cannot do, some with a warning and some in silence. So we ask before and
 * look afterwards: if something was demanded, or the engine is of a kind that drops defaults too.
 */
#pragma once

#include "runtime/docker/engine.h"
#include "runtime/runtime.h"

/* Before anything is pulled or made. */
int demands_check_engine(struct engine *engine, const struct launch *launch, struct err *e);

/* Given the answer to the request that created the container, and before it starts. */
int demands_check_container(struct engine *engine, const struct launch *launch, const char *id,
                            const json_t *answer, struct err *e);

/* If the engine's refusal is about cgroups, takes the default limits out of `spec`. False if it is
 * not, or there are none. */
bool demands_relax(struct spec *spec, const struct err *refusal);

/* Adds the flag and the fix to a refusal in the engine's own words, if it is one that we know. */
int demands_explain(const struct spec *spec, struct err *e);
