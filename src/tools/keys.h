/*
 * keys.h - what to type for the input that a model gave, however it spelled the keys. No I/O.
 */
#pragma once

#include "core/buf.h"

/* The name of a key, alone, is that key: "^C", "ctrl-d", "C-c", "\x03" spelled out, "<Up>". Other
 * text is typed as it is, and then Enter unless it ends with a newline or a control character. */
void keys_add(struct buf *out, struct span input);
