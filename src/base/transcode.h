/*
 * transcode.h - text in whatever common encoding it comes, where a good guess beats a refusal.
 */
#pragma once

#include "core/buf.h"

enum transcoded {
    TRANSCODED_NOT, /* it is no text */
    TRANSCODED_UNICODE,
    TRANSCODED_DAMAGED, /* UTF-8, with U+FFFD for some bytes */
    TRANSCODED_WINDOWS_1252,
};

/* Fills `out` with UTF-8 that has LF line endings; it needs room for three times the bytes. Takes
 * UTF-8 and UTF-16 with or without a byte order mark, UTF-32 with one, and Windows-1252, which
 * covers Latin-1. */
enum transcoded transcode(struct span bytes, struct buf *out);
