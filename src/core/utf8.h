/*
 * utf8.h - characters in bytes that may not be text at all.
 */
#pragma once

#include "core/buf.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF8_REPLACEMENT "\xef\xbf\xbd"

/* The length of the character that `s` starts with, or 0 if it starts with none: a stray or
 * missing byte, an overlong form, a surrogate. */
size_t utf8_decode(struct span s, uint32_t *code_point);

/* `code_point` must be a Unicode scalar value. Jansson's archive has a symbol of this name. */
bool utf8_encode(struct buf *out, uint32_t code_point) __asm__("hutch_utf8_encode");

bool utf8_valid(struct span s);

/* At most `max` bytes from the front or the back of `s`, splitting no character. */
struct span utf8_head(struct span s, size_t max);
struct span utf8_tail(struct span s, size_t max);

/* How many bytes at the end of `s` begin a character that more bytes could finish. */
size_t utf8_unfinished(struct span s);

/* Adds `s` with U+FFFD for each NUL and each byte that is not part of a character. */
void utf8_repair(struct buf *out, struct span s);
