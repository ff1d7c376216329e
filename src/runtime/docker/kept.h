/*
 * kept.h - a workspace's container, which outlives its keeper, and the note by which it is found.
 *
 * A container's mounts are fixed, and those that a start needs are not: a .git may have appeared.
 * One that no longer fits is committed to an image, and the next is made from that, with the same
 * volumes. The note is written before each step that loses anything, so a kill costs no file.
 */
#pragma once

#include "runtime/docker/engine.h"
#include "runtime/runtime.h"

/* Starts zeroed, as which it stands for a sandbox that is not kept. */
struct kept {
    const char *folder;
    json_t *note; /* NULL until there is to be a container */
};

void kept_drop(struct kept *kept);

int kept_load(struct kept *kept, const char *folder, struct err *e);

/* The id in the container's name; NULL if none has been noted. */
const char *kept_id(const struct kept *kept);

/* The name of the image that the first container was made from. Only if there is an id. */
const char *kept_image(const struct kept *kept);

/* Where the container is. Only if there is an id. */
struct docker_endpoint kept_endpoint(const struct kept *kept);

/* Before the first container is made. */
int kept_begin(struct kept *kept, const char *id, const char *image,
               const struct docker_endpoint *endpoint, struct err *e);

/* That one could not be started, and is gone. */
void kept_abandon(struct kept *kept);

/* Returns 1 if the container stands ready to be started, or 0 if it has to be made again. */
int kept_reopen(struct kept *kept, struct engine *engine, const struct launch *launch,
                struct err *e);

/* The engine reads these files at a start. On a FIFO it waits for ever, and can then not even
 * remove the container. */
int kept_check_accounts(const struct kept *kept, struct engine *engine, struct err *e);

/* Turns the body of a request to create a container into one that has the files of the last. */
void kept_restore(const struct kept *kept, json_t *config);

/* The container has started, and from now on the files are in it. */
int kept_settle(struct kept *kept, const struct spec *spec, struct err *e);

/* Returns once it does not run. */
int kept_halt(const struct kept *kept, struct engine *engine, struct err *e);

/* The runtime's discard(). */
int kept_discard(const char *folder, struct err *e);
