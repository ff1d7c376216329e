/*
 * base64.h - bytes as text, after RFC 4648.
 */
#pragma once

#include "core/buf.h"

/* In the standard alphabet, and padded. */
void base64_add(struct buf *out, struct span bytes);

/* With "-" and "_" for the last two digits, and padded. */
void base64_add_url_safe(struct buf *out, struct span bytes);

/* Takes the standard alphabet, padded or not. False if `text` is anything else, or does not fit. */
bool base64_decode(struct buf *out, struct span text);
