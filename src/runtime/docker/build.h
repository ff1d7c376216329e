/*
 * build.h - have an engine build spec->dockerfile, unless it has already.
 *
 * The image is named for the content of the Dockerfile and its context, so the name is the cache.
 * A build runs in the engine's own containers, with the engine's network and none of our walls.
 */
#pragma once

#include "runtime/docker/engine.h"
#include "runtime/runtime.h"

/* Gives the image's name, which the caller frees. */
int build_on_engine(struct engine *engine, const struct launch *launch, char **out, struct err *e);

/* The same for hutch's store. No engine is asked if the store has it. */
int build_for_store(const struct launch *launch, char **out, struct err *e);
