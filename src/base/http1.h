/*
 * http1.h - parse HTTP/1 messages, for connections that we must hold or follow ourselves.
 *
 * Requests are read strictly, since what one server makes of an odd one the next may not.
 * Responses are read as leniently as common clients do, as long as it is clear where they end.
 *
 * Nothing here allocates or does I/O; results point into the caller's input. -EAGAIN always means
 * that more bytes are needed.
 */
#pragma once

#include "core/err.h"
#include "core/span.h"

/* A trailer has the same limits as a head. */
#define HTTP1_HEAD_MAX (64 * KIB)
#define HTTP1_REQUEST_FIELDS_MAX 256
#define HTTP1_RESPONSE_FIELDS_MAX 1024

struct http1_head {
    unsigned status;            /* of a response */
    struct span method, target; /* of a request */
    unsigned minor_version;
    struct span fields; /* with the empty line that ends them */
};

/* Each moves a head off the front of `in`: a response's, or a request's. They also fail with
 * -EPROTO or -EMSGSIZE. A message quotes nothing of the input, and there is none for -EAGAIN. */
int http1_parse_head(struct span *in, struct http1_head *out);
int http1_parse_request(struct span *in, struct http1_head *out, struct err *e);

/* Some peers send one after a body. */
void http1_skip_empty_lines(struct span *in);

/* A request's target, where that is a whole URL. */
struct http1_url {
    bool is_https;
    uint16_t usual_port;
    struct span authority;
    struct span path; /* with the query; it may be empty, or start with "?" */
};

/* False unless it starts with http:// or https:// and has an authority, which is not checked. */
bool http1_split_url(struct span target, struct http1_url *out);

struct http1_field {
    struct span name, value; /* without white space around them */
    struct span text;        /* all its lines, as they came */
};

/* Moves one field off the front of `fields`. False at the empty line, which stays. */
bool http1_next_field(struct span *fields, struct http1_field *out);

/* The value of the first field of that name, in any case; empty if there is none. */
struct span http1_field(const struct http1_head *head, const char *name);
size_t http1_count_fields(const struct http1_head *head, const char *name);

/* The items between commas in all fields of one name. Start it with the first two members. */
struct http1_list {
    struct span fields;
    const char *name;
    struct span rest;
};

bool http1_list_next(struct http1_list *list, struct span *item);

/* Whether a request may have these bytes in the value of a field. */
bool http1_is_field_value(struct span text);

struct http1_body {
    enum {
        HTTP1_UNTIL_CLOSE,
        HTTP1_COUNTED,
        HTTP1_CHUNK_SIZE,
        HTTP1_CHUNK_DATA,
        HTTP1_CHUNK_END,
        HTTP1_TRAILER,
        HTTP1_DONE,
    } state;
    bool is_request, is_chunked;
    bool is_coded;       /* by a transfer coding other than chunks, which is not undone here */
    uint64_t chunk_size; /* of the chunk that the last piece is from */
    uint64_t left;       /* of that chunk, or of a counted body */
    struct span trailer; /* as a head's fields; set by the call that ends a chunked body */
};

/* For a response to anything but HEAD. Fails with -EPROTO. */
int http1_body_init(struct http1_body *body, const struct http1_head *head);
int http1_body_init_request(struct http1_body *body, const struct http1_head *head, struct err *e);

/* Returns 1 with the next piece of the body, or 0 at its end. Whatever it returns, what it has
 * dealt with is gone from `in`. */
int http1_body_next(struct http1_body *body, struct span *in, struct span *out);
