/*
 * secret_spelling.h - the forms that a secret takes when a server echoes it without meaning harm.
 */
#pragma once

#include "gate/secret_matcher.h"

/* Adds the value as it is, percent-encoded, escaped for JSON, and as a part of base64 text. */
void spelling_add_all(struct matcher *matcher, struct span value);
