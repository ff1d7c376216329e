/*
 * spelled.h - tool calls that a model wrote out as text, and its server did not recognise. No I/O.
 *
 * A reply may also be showing what a call looks like, and that must never run. So calls count only
 * if they end the reply, stand outside any quotation, and name tools that are on offer.
 */
#pragma once

#include "base/json.h"

/* Moves the calls off the end of `text`, as [{"name", "arguments"}]; NULL if there are none. The
 * arguments are an object or, if they are broken or cut off, text that is not JSON. */
json_t *spelled_take(struct span *text, const json_t *tools);
