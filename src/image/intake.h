/*
 * intake.h - an image on its way into the store.
 *
 * Its config is not trusted. Each layer is one thread's at a time, and the rest is for one thread.
 */
#pragma once

#include "base/json.h"
#include "image/slot.h"

struct intake;

/* Before the first of these: checks the name, makes the store, and clears out what others left. */
int intake_prepare(const char *name, struct err *e);

/* After the last has been dropped, with the result of it all, which it returns. Clears out what a
 * failure has left, or the image that had the name before. */
int intake_conclude(int result, struct err *e);

/* Takes the config's JSON. Fails if it is malformed, over a limit, for another platform, or has
 * not `layer_count` layers. The layers that it finds or adds stay until it is dropped. */
int intake_begin(struct span config, size_t layer_count, struct intake **out, struct err *e);
void intake_drop(struct intake **intake);

/* Reads the source only if the store lacks that layer; while another process is adding it, this
 * waits. The layer enters the store only if the source has been read to its end with no failure,
 * and the tar has the digest that the config gives. */
int intake_add_layer(struct intake *intake, size_t index, struct source source,
                     const struct cancel *cancel, struct err *e);

/* In place of that, takes a draft that has been filled. */
int intake_adopt_layer(struct intake *intake, size_t index, struct slot *draft, struct err *e);

/* Gives the image this name, which another may have had. */
int intake_finish(struct intake *intake, const char *name, const struct cancel *cancel,
                  struct err *e);
