/*
 * mcp_calls.h - the tools/call requests that are under way, each on a thread of its own: their
 * progress, their questions to the user, and their cancelling.
 *
 * A stateless server may send no request. So there a call that has a question answers with it and
 * is parked, its command still running, until the host calls again with the user's word.
 *
 * All of these are for the thread that reads the endpoint.
 */
#pragma once

#include "base/endpoint.h"
#include "serve/workshop.h"

#define MCP_CALLS_MAX 256

/* Borrows from its message. */
struct mcp_request {
    json_t *id, *params;
    bool is_stateless;
    bool can_ask; /* the host takes questions for its user */
};

/* Must not move. */
struct mcp_calls {
    struct endpoint *endpoint;
    struct workshop *workshop;
    pthread_t ticker;

    pthread_mutex_t lock; /* for what follows, and for all that is sent about a call */
    pthread_cond_t changed;
    struct mcp_call *first;
    size_t count;
    bool is_finishing, is_closing;
};

int mcp_calls_open(struct mcp_calls *calls, struct endpoint *endpoint, struct workshop *workshop,
                   struct err *e);

/* After the input's end: waits for the calls, whose questions are refused, for as long as the host
 * listens and the token has not fired. */
void mcp_calls_finish(struct mcp_calls *calls, const struct cancel *cancel);

/* Stops every call, and returns once all have ended. */
void mcp_calls_close(struct mcp_calls *calls);

/* Both answer later, unless they fail. The second is for a request that has a requestState. */
int mcp_calls_start(struct mcp_calls *calls, const struct mcp_request *request,
                    const struct tool *tool, struct err *e);
int mcp_calls_resume(struct mcp_calls *calls, const struct mcp_request *request, struct err *e);

/* Whether the request with this id still awaits its answer. */
bool mcp_calls_have(struct mcp_calls *calls, const json_t *id);

/* Stops that request's call, if there is one. It gets no answer. */
void mcp_calls_cancel(struct mcp_calls *calls, const json_t *id);
