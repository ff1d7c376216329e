/*
 * model.h - a language model: messages in, the next message out.
 */
#pragma once

#include "base/cancel.h"
#include "model/message.h"

/* Sending the same request again may well work. */
#define MODEL_TRY_AGAIN (-EAGAIN)

/* The request does not fit the window. If the server gave its size, the model knows that now. */
#define MODEL_OVERFLOW (-EOVERFLOW)

/* The reply ended at the limit on output; the provider's filter stopped it. */
#define MODEL_CUT_OFF (-EMSGSIZE)
#define MODEL_FILTERED (-EKEYREJECTED)

/* The server wants a longer wait than is worth making. */
#define MODEL_THROTTLED (-EDQUOT)

/* The server would refuse any request: the key, the account, the URL or the model is wrong. */
#define MODEL_DENIED (-EKEYREVOKED)

struct usage {
    uint64_t requests, request_tokens, response_tokens;
    uint64_t cached_tokens; /* among the request's */
};

enum stream_part {
    STREAM_TEXT,
    STREAM_REASONING,
    STREAM_RETRY, /* what has come so far is void; the text says why */
};

struct model_request {
    const struct message *messages;
    size_t message_count;
    const json_t *tools; /* each with a name, a description and parameters */
    void (*stream)(void *context, enum stream_part part, struct span text);
    void *context;
    const struct cancel *cancel;
    uint64_t room_tokens; /* the most that the reply may take; 0 to leave that to the provider */
};

struct model_reply {
    struct message message;
    struct usage usage;
    uint64_t prompt_tokens; /* the server's count for the last attempt; 0 if it gave none */
    int64_t retry_after_ms; /* after a failure: the wait that the server asked for */
    bool is_throttled;      /* and whether it said that it gets too many requests */
};

/* Whatever implements it, such as client.c, embeds this first. */
struct model {
    const char *name;
    int (*complete)(struct model *model, const struct model_request *request,
                    struct model_reply *reply, struct err *e); /* one attempt */
    void (*free)(struct model *model);
    uint64_t window_tokens; /* as loaded; 0 while unknown. Any request may change it */

    /* Learns the window before any request, if the server tells it. That may load the model. */
    void (*find_window)(struct model *model, const struct cancel *cancel);

    struct brake *brake; /* shared with others that ask the same server; NULL if it is alone */
};

static inline void usage_add(struct usage *total, const struct usage *more) {
    total->requests += more->requests;
    total->request_tokens += more->request_tokens;
    total->response_tokens += more->response_tokens;
    total->cached_tokens += more->cached_tokens;
}

/* Asks, and asks again a few times after a passing fault. `reply` starts zeroed. */
int model_ask(struct model *model, const struct model_request *request, struct model_reply *reply,
              struct err *e);
