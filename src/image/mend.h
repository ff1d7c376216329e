/*
 * mend.h - a last layer, of folders alone, that gives back the modes which other layers have
 * hidden.
 *
 * A tar may hold tmp/x and no tmp/. Its layer then needs that folder all the same, and overlayfs
 * shows the mode of the uppermost: 755, where the image means the 1777 of a layer below. The layer
 * cannot be given that mode, since other images share it over other layers.
 */
#pragma once

#include "image/slot.h"

/* Fills a draft for `layers`, the lowest first. Returns 1, or 0 if they need nothing. */
int mend(const struct slot *layers, size_t count, struct slot *draft, struct err *e);
