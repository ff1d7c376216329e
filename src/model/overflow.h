/*
 * overflow.h - the many ways in which servers say that a request does not fit the window. No I/O.
 *
 * Each function takes the whole body of the error, since a router nests the words of the server
 * behind it.
 */
#pragma once

#include "core/core.h"

bool overflow_is_told(const char *body);

/* The size of the window, in tokens; 0 if the body does not give it. */
uint64_t overflow_limit(const char *body);
