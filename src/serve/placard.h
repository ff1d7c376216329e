/*
 * placard.h - what another agent's model is told of the sandbox. Its user reads none of our output,
 * so the model is also told what the user can do.
 */
#pragma once

#include "session/bare.h"

/* What the sandbox is going to be, from the settings alone. The caller frees it. */
char *placard_write(const struct bare *bare, bool can_ask);

/* Adds a line on how to put these rules in force, if there are any. */
void placard_add_cures(const struct bare *bare, const struct strv *rules, struct buf *out);
