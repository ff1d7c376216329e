/*
 * unpack.h - turns items into files.
 *
 * The items may be hostile, and the place may change meanwhile. All is made beneath one descriptor,
 * a name at a time, and no link is followed. An item cannot spell a device, a hard link, an owner
 * or a set-id bit. A file or link that is there is replaced whole or not at all; a folder is added
 * to, and never replaced.
 */
#pragma once

#include "parcel/parcel.h"

struct unpacker;

#define UNPACK_MAKES_PARENTS 1U /* of the path and of each item; else an item makes one entry */
#define UNPACK_REMOVES 2U       /* obeys PARCEL_GONE; a folder that still holds anything stays */

/* The top goes where cp would put it: at `path` or, if that is a folder, in it under `name`. With
 * "" for a name, the top is that folder. Links in `path` itself are followed. */
int unpacker_new(const char *path, const char *name, unsigned flags, struct unpacker **out,
                 struct err *e);

/* Takes away a file that is unfinished, and gives the last folders their modes and times. */
void unpacker_drop(struct unpacker **unpacker);

/* For the items of a decoder or a packer. */
struct parcel_sink unpacker_sink(struct unpacker *unpacker);

/* The room that its file system has, or UINT64_MAX if it does not say. */
uint64_t unpacker_free_bytes(const struct unpacker *unpacker);
