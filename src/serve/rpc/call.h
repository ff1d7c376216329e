/*
 * call.h - one call of `hutch rpc`: its parameters, its streams and its ending.
 *
 * It runs on a thread of its own. The thread that reads from the client never waits for it.
 */
#pragma once

#include "sandbox/request.h"
#include "serve/rpc/outlet.h"

/* How much input a client may send before it gets credit. */
#define RPC_INPUT_WINDOW (4 * MIB)

/* These have names of their own in the protocol, as SANDBOX_LOST has. */
#define RPC_USAGE (-EBADRQC)
#define RPC_NO_START (-ENOANO)
#define RPC_PROTOCOL (-EBADR)

struct rpc_call {
    json_int_t id;
    json_t *params; /* an object, whose members have the types that its method lists */
    struct outlet *outlet;
    struct cancel cancel;
    struct boxes *boxes;

    /* For a method that works in one: a view of the sandbox, whose notices go to this call. */
    struct sandbox sandbox;

    /* The start of the result's line, if it has a list: a tree would be many times larger. */
    struct buf listing;

    /* Messages of output that wait for the call's ending, or for a pause, to go in one write. */
    struct buf held;

    pthread_mutex_t lock; /* of the rest */
    int input_fd;         /* readable while there is input to take, or it has ended */
    struct buf input;
    bool has_input_ended;
    int credit_fd; /* -1 if the output has no window */
    uint64_t credit;
};

/* `window` is 0 for none. Fails only for lack of descriptors, and needs dropping either way. */
int rpc_call_init(struct rpc_call *call, uint64_t window, struct err *e);
void rpc_call_drop(struct rpc_call *call);

/* For the reading thread. */

void rpc_call_cancel(struct rpc_call *call);
void rpc_call_credit(struct rpc_call *call, uint64_t bytes);

/* False if that is more than the client had credit for. */
bool rpc_call_feed(struct rpc_call *call, struct span bytes, bool is_last);

/* For the call's own thread. */

/* Puts the input that has come in place of what `into` holds, which has no limit of its own. Never
 * waits. Returns whether more may follow. */
bool rpc_call_take(struct rpc_call *call, struct buf *into);

/* The same, but waits for some, or for the end. Returns 1 or 0. */
int rpc_call_read(struct rpc_call *call, struct buf *into, struct err *e);

/* A little may be held back until the call ends, so flush before waiting for more. */
int rpc_call_write(struct rpc_call *call, const char *stream, struct span bytes, struct err *e);
bool rpc_call_flush(struct rpc_call *call);

struct notifier rpc_call_notifier(struct rpc_call *call);

/* A text parameter as the bytes that it stands for, or NULL. The caller frees it. */
char *rpc_call_text(const struct rpc_call *call, const char *name);

/* The same as an absolute path inside; the workspace if it is absent. */
char *rpc_call_path(const struct rpc_call *call, const char *name);

static inline bool rpc_call_is_set(const struct rpc_call *call, const char *name) {
    return json_is_true(json_object_get(call->params, name));
}

static inline bool rpc_call_is_cleared(const struct rpc_call *call, const char *name) {
    return json_is_false(json_object_get(call->params, name));
}

static inline uint64_t rpc_call_count(const struct rpc_call *call, const char *name,
                                      uint64_t otherwise) {
    const json_t *value = json_object_get(call->params, name);

    return value ? (uint64_t)json_integer_value(value) : otherwise;
}

/* Gives the result a list, before its other members. It must have at least one of those. */
void rpc_call_begin_list(struct rpc_call *call, const char *name);

/* Takes the item. False, with nothing added, if the line would be too long. */
bool rpc_call_add_item(struct rpc_call *call, json_t *item);

void rpc_call_send_result(struct rpc_call *call, json_t *result);
void rpc_call_send_failure(struct rpc_call *call, const struct err *e);

/* The message that ends a call with a failure. A NULL id is null. */
json_t *rpc_failure(json_t *id, const struct err *e);
