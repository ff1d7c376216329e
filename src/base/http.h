/*
 * http.h - requests to the wider world, through libcurl: TLS, proxies, kept connections.
 *
 * The body of a response is pulled, piece by piece, as it arrives. Redirects are not followed,
 * since a request may carry a key. One thread at a time may use a client.
 */
#pragma once

#include "base/cancel.h"
#include "core/strv.h"

struct http;

struct http_request {
    const char *url;
    const struct strv *headers; /* each "Name: value" */
    struct span json; /* POSTed if not empty; must last until the response has been read */
    int64_t connect_timeout_ms;
    int64_t idle_timeout_ms; /* the longest silence; there is no limit on the whole */

    /* If set, hears of a long silence, at growing intervals. */
    void (*on_silence)(void *context, int64_t silent_ms);
    void *context;

    struct span form; /* in place of `json`, as application/x-www-form-urlencoded */
};

struct http_response {
    long status;
    int64_t retry_after_ms; /* 0 unless the server said */
};

/* The way out of a company's network. Loopback is always reached directly. */
struct http_route {
    const char *http_proxy, *https_proxy; /* by the scheme of the request; NULL for none */
    const char *bypass;                   /* as NO_PROXY */
    const char *ca_file;                  /* to believe beside the system's; NULL for none */
};

/* Loads libcurl, which takes milliseconds, as the first request otherwise would. Call it to have
 * that done meanwhile, or to tell a missing library from a server that cannot be reached. */
int http_load(struct err *e);

/* The route's texts must outlive the client. */
int http_new(const struct http_route *route, struct http **out, struct err *e);
void http_free(struct http *http);

/* Believes the certificates in that file too. */
int http_trust(struct http *http, const char *ca_file, struct err *e);

static inline void http_drop(struct http **http) {
    http_free(*http);
}

/* Sends a request and waits for its body to begin. Whatever was left of the last is discarded.
 * Fails with -EHOSTUNREACH if no connection was made, -ECONNRESET if one broke, -ETIMEDOUT after
 * too long a silence, and -EKEYREJECTED for a certificate that is not believed. */
int http_send(struct http *http, const struct http_request *request, struct http_response *out,
              const struct cancel *cancel, struct err *e);

/* A header of the response, with ", " between several of that name; or NULL. The caller frees it.
 */
char *http_header(const struct http *http, const char *name);

/* The whole URL that the response redirects to, or NULL. The caller frees it. */
char *http_redirect(const struct http *http);

/* Returns 1 with the next piece of the body, valid until the next call, or 0 at its end. */
int http_read(struct http *http, struct span *out, const struct cancel *cancel, struct err *e);

/* Lets go of the request. If its body has not ended this hangs up, which is what makes a model
 * server stop working on it. */
void http_finish(struct http *http);
