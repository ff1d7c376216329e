/*
 * limits.h - the most that an image may cost. docs/images.md states each.
 */
#pragma once

#include "core/core.h"

#define IMAGE_BYTES_MAX ((uint64_t)64 << 30) /* unpacked, with the holes of sparse files */
#define IMAGE_ENTRIES_MAX 2000000
#define IMAGE_JSON_MAX (8 * MIB) /* of a manifest, an index or a config */
#define IMAGE_FOLDER_NAMES_MAX (128 * MIB)

/* A tar may unpack to this much, and beyond that to so many times what has been read of it. Real
 * layers shrink to a half or a tenth, and zeros to a thousandth. */
#define IMAGE_EXPANSION_FREE ((uint64_t)1 << 30)
#define IMAGE_EXPANSION_MAX 100
