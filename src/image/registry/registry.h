/*
 * registry.h - requests to one repository of a registry: logins, redirects and further attempts.
 *
 * The registry is not trusted. A login goes to it and to the token server that it names, and a
 * token to it alone: neither follows a redirect elsewhere. Only a registry on loopback may use
 * plain HTTP, or send us to loopback. One thread at a time may use a handle.
 */
#pragma once

#include "base/http.h"
#include "image/reference.h"
#include "image/registry/login.h"
#include "image/source.h"

#define REGISTRY_ATTEMPTS 5

/* Starts zeroed. */
struct registry {
    const struct reference *reference;
    const struct login *login;
    const struct http_route *route;
    const struct cancel *cancel;

    struct http *http;
    const char *host;
    const char *scheme; /* NULL until the registry has answered */
    bool is_local;
    char *authorization; /* the header, once one has been asked for */
    int64_t asked_pause_ms;
};

/* The first four members have been set, and outlive it. */
int registry_open(struct registry *registry, struct err *e);

/* One for another thread, which starts with what `registry` has learnt. */
int registry_copy(const struct registry *registry, const struct cancel *cancel,
                  struct registry *out, struct err *e);

void registry_drop(struct registry *registry);

/* Asks for "manifests/..." or "blobs/..." from `offset` on. Returns the status: 200, where the body
 * starts at the beginning all the same, or 206. */
int registry_get(struct registry *registry, const char *path, uint64_t offset, struct err *e);

/* Whether the failure may pass. If so, and attempts are left, it has waited for the next. */
bool registry_may_retry(struct registry *registry, unsigned failures, struct err *e);

/* For token.c. Sends one request, if the URL is one that this registry may send us to. */
int registry_send(struct registry *registry, struct http_request request, struct http_response *out,
                  struct err *e);

/* The body of the last response. */
struct source registry_body(struct registry *registry);

/* Fails with what the last response says. -EAGAIN if it is worth asking again. */
int registry_refusal(struct registry *registry, const struct http_response *response,
                     struct err *e);
