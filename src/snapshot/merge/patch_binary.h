/*
 * patch_binary.h - one "literal" block of a git binary patch: the content deflated, in base 85.
 */
#pragma once

#include "snapshot/merge/patch.h"

int patch_binary_write(struct span content, struct patch_sink sink, struct err *e);
