/*
 * exchange_request.h - checks the head of one request, and writes it anew for the server. No I/O.
 *
 * The server gets only what was understood here, in one spelling.
 */
#pragma once

#include "base/http1.h"
#include "gate/exchange.h"

/* Leaves room for secrets that are longer than their placeholders. */
#define REQUEST_REWRITTEN_MAX (2 * HTTP1_HEAD_MAX)

struct checked_request {
    struct http1_head head;
    struct http1_body body;
    struct http1_url url; /* the path alone, unless the request names a whole one */
    bool asks_to_upgrade;
};

/* Moves a head off the front of `in`. Returns 0, EXCHANGE_ELSEWHERE, -EAGAIN, or a failure as of
 * exchange_from_client(). */
int exchange_check_request(const struct exchange_config *config, struct span *in,
                           struct checked_request *out, struct err *e);

int exchange_write_request(const struct exchange_config *config,
                           const struct checked_request *request, struct buf *out, struct err *e);

/* Writes the last chunk, and what may go on of the fields behind it. */
int exchange_write_trailer(struct span fields, struct buf *out, struct err *e);
