/*
 * unpack.h - write a tar's entries as a layer that overlayfs can mount.
 *
 * Owners, extended attributes, set-id bits and devices are left out. Whiteouts speak only of the
 * layers below, so they never remove an entry of their own layer.
 */
#pragma once

#include "image/plot.h"

int unpack(struct tar *tar, struct plot *plot, struct err *e);
