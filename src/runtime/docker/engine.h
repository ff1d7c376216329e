/*
 * engine.h - requests to a Docker engine.
 *
 * This speaks HTTP itself, because attaching to a container turns the connection into the stream.
 * A connection is used again where it can be, since over ssh each new one is a login.
 */
#pragma once

#include "base/cancel.h"
#include "base/http1.h"
#include "base/json.h"
#include "runtime/docker/connection.h"

struct engine {
    struct docker_endpoint endpoint;
    struct connection idle;
    char prefix[16]; /* of every path: the API version that both sides know */
    bool is_podman;
};

#define ENGINE_INIT ((struct engine){.idle = CONNECTION_INIT})

struct engine_request {
    const char *method, *path;
    const json_t *json;  /* the body, or else... */
    struct span tar;     /* ...this, if it is not empty, or else... */
    const int *tar_fd;   /* ...all of this file */
    const char *fields;  /* more header lines, each with its CRLF */
    int64_t patience_ms; /* the longest silence to put up with; 0 for the default */
    const struct cancel *cancel;
};

/* A response whose body has yet to be read. */
struct reply {
    struct connection connection;
    bool is_last; /* on its connection */
    struct buf in;
    unsigned status;
    char api_version[8];
    bool from_podman;
    json_t *path_stat; /* what /archive says of the path that it was asked about; or NULL */
    struct http1_body body;
    int64_t patience_ms;
    const struct cancel *cancel;
};

#define REPLY_INIT \
    ((struct reply){.connection = CONNECTION_INIT, .in = BUF_INIT(2 * HTTP1_HEAD_MAX)})

void reply_drop(struct reply *reply);

/* Returns 1 with the next piece of the body, valid until the next call, or 0 at its end. */
int reply_read(struct reply *reply, struct span *out, struct err *e);

int reply_read_json(struct reply *reply, json_t **out, struct err *e);

/* Makes sure that an engine answers there, and agrees on a version with it. */
int engine_open(struct engine *engine, const struct docker_endpoint *endpoint,
                const struct cancel *cancel, struct err *e);

/* The same for the one that docker_endpoint_find() names. */
int engine_open_usual(struct engine *engine, const struct cancel *cancel, struct err *e);

void engine_drop(struct engine *engine);

/* An error status fails in the engine's own words: 404 as -ENOENT, 409 as -EBUSY, others as
 * -EREMOTEIO. */
int engine_send(struct engine *engine, const struct engine_request *request, struct reply *out,
                struct err *e);

/* The same, but reads the whole answer; `out` is NULL if that is of no interest. */
int engine_call(struct engine *engine, const struct engine_request *request, json_t **out,
                struct err *e);

/* As engine_call(): -ENOENT if the engine has no such image. */
int engine_inspect_image(struct engine *engine, const char *image, const struct cancel *cancel,
                         json_t **out, struct err *e);

/* Keeps the connection for the next request, if the body has been read to its end. */
void engine_reclaim(struct engine *engine, struct reply *reply);
