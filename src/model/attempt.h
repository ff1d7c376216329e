/*
 * attempt.h - send one request and read its reply, in whichever API the server speaks.
 */
#pragma once

#include "model/refusal.h"

struct attempt {
    const struct server *server;
    struct http *http;
    struct http_request post;
    struct assembly assembly;

    /* What came of it, besides the assembly. */
    struct http_response response; /* its status is 0 if there was none */
    struct buf refusal;            /* the server's error, if it sent one */
};

void attempt_drop(struct attempt *attempt);

/* Fails as refusal_explain() or http_send() does. Success says nothing of whether the reply is
 * whole: that is for the assembly. */
int attempt_run(struct attempt *attempt, struct err *e);
