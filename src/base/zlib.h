/*
 * zlib.h - zlib's functions, loaded on first use: zlib.deflate(stream, flush).
 */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "base/library.h"

#define ZLIB_FUNCTIONS(X) X(crc32_z) X(deflate) X(deflateEnd) X(deflateInit_)

struct zlib {
    ZLIB_FUNCTIONS(LIBRARY_MEMBER)
};

/* Written once, by zlib_load(). */
extern struct zlib zlib;

/* From any thread, any number of times. */
int zlib_load(struct err *e);
