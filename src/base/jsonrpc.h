/*
 * jsonrpc.h - JSON-RPC 2.0 with one message on each line, for either end. No I/O.
 *
 * The peer is not trusted: a message's length, and the memory that its tree takes, are limited.
 */
#pragma once

#include "base/json.h"

#define JSONRPC_PARSE_ERROR (-32700)
#define JSONRPC_INVALID_REQUEST (-32600)
#define JSONRPC_NO_METHOD (-32601)
#define JSONRPC_INVALID_PARAMS (-32602)
#define JSONRPC_INTERNAL_ERROR (-32603)

#define JSONRPC_VALUES_MAX 250000 /* in one message */

enum jsonrpc_kind {
    JSONRPC_REQUEST,
    JSONRPC_NOTIFICATION,
    JSONRPC_RESULT,
    JSONRPC_ERROR,
    JSONRPC_NOT_JSON,    /* a server answers with JSONRPC_PARSE_ERROR */
    JSONRPC_NOT_MESSAGE, /* and this with JSONRPC_INVALID_REQUEST; a batch is one */
};

struct jsonrpc_message {
    enum jsonrpc_kind kind;
    struct span line; /* valid until the reader is fed again */
    json_t *whole;    /* owns the rest */
    json_t *id;
    const char *method;
    json_t *body; /* the params, the result or the error; may be NULL */
};

static inline void jsonrpc_message_drop(struct jsonrpc_message *message) {
    json_decref(message->whole);
    *message = (struct jsonrpc_message){0};
}

struct jsonrpc_reader {
    struct buf pending; /* feed it by adding here */
    size_t line_max;
    size_t scanned;
    bool is_skipping; /* the rest of a line that was too long */
};

/* Between two calls of jsonrpc_next() that find nothing, up to `line_max` bytes may be added. */
#define JSONRPC_READER_INIT(limit) ((struct jsonrpc_reader){BUF_INIT(2 * (limit)), (limit), 0})

static inline void jsonrpc_reader_drop(struct jsonrpc_reader *reader) {
    buf_drop(&reader->pending);
}

/* Takes the next line that is not blank. Returns 1, or 0 if more bytes are needed. A line past a
 * limit is -EMSGSIZE, once and as soon as that shows; later calls go on behind it. */
int jsonrpc_next(struct jsonrpc_reader *reader, struct jsonrpc_message *out, struct err *e);

/* These take `params`, which may be NULL, and `result`. A NULL id is null. */
json_t *jsonrpc_request(json_int_t id, const char *method, json_t *params);
json_t *jsonrpc_notification(const char *method, json_t *params);
json_t *jsonrpc_result(json_t *id, json_t *result);
json_t *jsonrpc_error(json_t *id, int code, const char *text);

/* Adds the message's line, and takes the message. False, with nothing added, if it does not fit. */
bool jsonrpc_write(struct buf *out, json_t *message);
