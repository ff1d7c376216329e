/*
 * endpoint.h - our end of a JSON-RPC connection on this process's stdin and stdout.
 *
 * One thread reads, and any may write or call. The peer is not trusted to speak sense, to listen,
 * or to stay.
 */
#pragma once

#include "base/cancel.h"
#include "base/jsonrpc.h"

#define ENDPOINT_LINE_MAX (32 * MIB)
#define ENDPOINT_PATIENCE_MS 1000

/* The peer has closed its end, or a message could not be sent. */
#define ENDPOINT_CLOSED (-EPIPE)

struct endpoint;

/* Takes both descriptors for itself, and leaves /dev/null and a copy of stderr in their places, so
 * that nothing else in the process or its children can touch the protocol. */
struct endpoint *endpoint_open(void);

/* Once no other thread uses it. Takes NULL. */
void endpoint_drop(struct endpoint **endpoint);

/* Waits for the next request or notification. Returns 1, or 0 once the peer is gone, and fails only
 * if it is cancelled. It answers by itself a line that is no message or is too long, and hands
 * replies to endpoint_call(). The message's `line` is not set, and a request's id is a string, a
 * number or null. The token's descriptor must stay open as long as the endpoint. */
int endpoint_next(struct endpoint *endpoint, struct jsonrpc_message *out,
                  const struct cancel *cancel, struct err *e);

/* Whether more than the last message has come already, or the input's end. For the reading thread.
 */
bool endpoint_has_more(const struct endpoint *endpoint);

/* False once the peer has closed our output, or a message could not be sent. */
bool endpoint_is_heard(const struct endpoint *endpoint);

/* Takes the message, and writes it as one line. False if it was not sent. It waits while the peer
 * does not read, but for no more than ENDPOINT_PATIENCE_MS once the input has ended or the token of
 * endpoint_next() has fired. So replies can still be sent then, and on any thread. */
bool endpoint_send(struct endpoint *endpoint, json_t *message);

/* Sends a request and waits for its result; never on the reading thread. Takes `params`. An error
 * from the peer is -EREMOTEIO, and then *out is that error's object. Once endpoint_next()
 * has returned anything but 1, it is ENDPOINT_CLOSED. */
int endpoint_call(struct endpoint *endpoint, const char *method, json_t *params, json_t **out,
                  const struct cancel *cancel, struct err *e);

/* From here on, a call that is cancelled tells the peer so by this notification, which holds its
 * "requestId". Call it before any other thread has the endpoint. */
void endpoint_withdraw_by(struct endpoint *endpoint, const char *method);
