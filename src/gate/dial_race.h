/*
 * dial_race.h - a TCP connection to whichever of some addresses answers first, after RFC 8305.
 *
 * Each is tried once the one before has failed or has had its head start. The only time limit is
 * the kernel's.
 */
#pragma once

#include <uv.h>

#include "gate/dial_address.h"

#define RACE_HEAD_START_MS 250

struct race;

/* `done` takes the socket, or gets a negative errno and NULL. It is called once, from the loop and
 * never from here, and the race is gone by then. */
struct race *race_start(uv_loop_t *loop, const struct addresses *addresses, uint16_t port,
                        void (*done)(void *context, int fd, const struct address *winner),
                        void *context);

void race_cancel(struct race *race);
