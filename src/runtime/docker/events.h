/*
 * events.h - follow a pull or a build, which the engine tells as a JSON object on each line.
 */
#pragma once

#include "runtime/docker/engine.h"

/* Once the work is under way, a failure is just another line in a response of status 200. It ends
 * this with -EREMOTEIO, in the engine's own words. */
int events_follow(struct reply *reply, void (*take)(void *context, const json_t *event),
                  void *context, struct err *e);
