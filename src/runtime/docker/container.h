/*
 * container.h - what the engine is given to make a sandbox of any image. No I/O.
 */
#pragma once

#include "base/json.h"
#include "runtime/runtime.h"

/* A container's name is this and its sandbox's id. */
#define CONTAINER_PREFIX "hutch-"

/* The path of a request about that container; the caller frees it. */
char *container_path(const char *id, const char *rest);

/* The body of the request that creates the container. */
json_t *container_config(const struct spec *spec, const char *image, const struct claim *claim);

/* Adds the socket at bypass_path to that, and has the guest try it: see bypass.h. */
void container_offer_bypass(json_t *config, const struct claim *claim);

/* What of that must be the same for a container to be used again. */
json_t *container_layout(const struct spec *spec);

/* A tar archive that puts the guest in its place when unpacked at the root. Each folder on the way
 * is a member, and so replaces any link that a workspace has left there. */
void container_guest_archive(struct buf *out);
