/*
 * narrow.h - when it is known which files were written, any other change is the user's.
 */
#pragma once

#include "snapshot/deed.h"

/* Takes out of `step` all but the changes to these paths, and flushes the vault. It stays whole if
 * a write could have gone elsewhere, through a link of either kind. */
int narrow_step(struct vault *vault, const struct strv *paths, struct difference *step,
                struct err *e);
