/*
 * framing.h - the messages of `hutch rpc`: a line of JSON, and perhaps raw bytes. No I/O.
 */
#pragma once

#include "base/json.h"

#define RPC_VERSION 1
#define RPC_LINE_MAX (32 * MIB)
#define RPC_BYTES_MAX MIB /* after one line */

struct rpc_message {
    json_t *head;      /* an object */
    struct span bytes; /* valid until the reader is fed again */
};

static inline void rpc_message_drop(struct rpc_message *message) {
    json_decref(json_take(&message->head));
}

struct rpc_reader {
    struct buf pending; /* feed it by adding here, up to RPC_BYTES_MAX at a time */
    size_t scanned;
    json_t *head; /* whose bytes have not all come */
};

#define RPC_READER_INIT ((struct rpc_reader){BUF_INIT(RPC_LINE_MAX + 2 * RPC_BYTES_MAX)})

void rpc_reader_drop(struct rpc_reader *reader);

/* Returns 1 with a message, or 0 if more bytes are needed. After a failure the stream is of no more
 * use: what follows may be a file's content, which must not pass for calls. */
int rpc_next(struct rpc_reader *reader, struct rpc_message *out, struct err *e);

/* A name on Linux is any bytes, and a JSON string is not. So a byte B that is no part of a
 * character travels as U+10FF00 + B, as does each byte of a character in that range. */
json_t *rpc_name_to_json(struct span name);

/* The caller frees it. NULL unless it is a string with no NUL. */
char *rpc_name_from_json(const json_t *value);

/* For a number from the guest, which may be any. */
static inline json_t *rpc_count_to_json(uint64_t count) {
    return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}
