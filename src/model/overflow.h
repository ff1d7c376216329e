/*
 * overflow.h - how servers say that a request does not fit the window, or fail to say it. No I/O.
 *
 * `body` is the whole of an error, since a router nests the words of the server behind it.
 */
#pragma once

#include "model/model.h"

bool overflow_is_told(const char *body);

/* The size of the window, in tokens; 0 if the body does not give it. */
uint64_t overflow_limit(const char *body);

/* Whether the prompt itself may fit, and only the cap on the reply does not. `room` is what the
 * prompt leaves, or 0 if the body does not show it. */
bool overflow_blames_cap(const char *body, uint64_t *room);

/* The size of the request's text, in tokens, erring low. */
uint64_t overflow_estimate(const struct model_request *request);

/* Whether a server that counted `counted` tokens must have cut the prompt without a word. If the
 * count gives its window away, that is put in `window`. */
bool overflow_was_hidden(const struct model_request *request, size_t request_bytes,
                         uint64_t counted, uint64_t *window);
