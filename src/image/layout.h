/*
 * layout.h - take an image from a folder: an OCI layout, or what `docker save` writes.
 *
 * Nothing in the folder is trusted, and no path or link in it leads out of it.
 */
#pragma once

#include "image/feed.h"

bool layout_is_at(int folder);

/* Of several images, `name` must be the name of one. */
int layout_import(int folder, const char *name, struct reading *reading, struct err *e);
