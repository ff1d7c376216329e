/*
 * refusal.h - what a model server's error means, and what to do about it. No I/O.
 */
#pragma once

#include "model/server.h"

/* How much of an error is looked at. */
#define REFUSAL_MAX (64 * KIB)

/* The server will refuse this request however often it is sent. */
#define REFUSAL_LASTING (-EREMOTEIO)

/* `status` is the response's, which is 200 for an error inside a stream. Always fails: with
 * MODEL_TRY_AGAIN, MODEL_OVERFLOW or REFUSAL_LASTING. The key never appears in the message. */
int refusal_explain(const struct server *server, const char *url, long status, struct span body,
                    struct err *e);

/* Whether a lasting refusal has nothing to do with what was asked. */
bool refusal_is_general(long status, const char *body);

/* The wait that an error asks for in words, as Gemini's do; 0 for none. */
int64_t refusal_wait_ms(const char *body);
