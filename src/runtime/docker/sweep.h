/*
 * sweep.h - remove containers, those too whose keeper was killed before they had started.
 *
 * A note says how to reach the engine, with its TLS settings, so a sweep takes nothing from the
 * Docker variables of the process that happens to make it.
 */
#pragma once

#include "runtime/claim.h"
#include "runtime/docker/engine.h"

/* Fails with -ENOENT if there is no such container. */
int sweep_container(struct engine *engine, const char *id);

/* Notes the claim's container. `in_flight` while the request that creates it has no answer: the
 * container may then appear after a sweep has found none. */
int sweep_note(const struct claim *claim, const struct docker_endpoint *endpoint, bool in_flight,
               struct err *e);

/* The same, in a claim of its own that no keeper holds. */
void sweep_later(const char *id, const struct docker_endpoint *endpoint, bool in_flight);

/* The runtime's sweep(). */
bool sweep_noted(const char *claim_id, const char *text);
