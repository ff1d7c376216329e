/*
 * server.h - which model server to use, with which key and which model.
 *
 * A key goes only to the URL that it was given for.
 */
#pragma once

#include "base/http.h"
#include "base/notice.h"
#include "config/option.h"
#include "model/provider.h"

struct server {
    const struct provider *provider;
    char *base_url;      /* with its scheme, and no slash at the end */
    char *query;         /* to follow every path; usually empty */
    const char *key;     /* borrowed from the settings; NULL for none */
    struct strv headers; /* for every request, the key among them */
    char *model;
    bool is_named; /* by the user, as --base-url */
};

void server_drop(struct server *server);

/* Takes a URL as people type it: with no scheme, with no /v1, or with a request's whole path. */
void server_set_url(struct server *server, const char *typed);

/* The URL of a path such as "/models"; the caller frees it. */
char *server_url(const struct server *server, const char *path);

/* Such a URL for "%.*s" in a message: without its query, which may hold a key. */
#define URL_ARG(url) (int)strcspn(url, "?"), (url)

/* Whether it is the provider's own service, and not another that speaks its API. */
bool server_is_own(const struct server *server);

/* Whether it seems to be a service on the web, and not a server that the user runs. */
bool server_is_hosted(const struct server *server);

/* A client that takes the settings' way out of the network. */
int server_new_http(const struct settings *settings, struct http **out, struct err *e);

/* Says that no connection could be made, given why, and what to do. */
int server_unreachable(const struct server *server, struct err *e);

/* The server that the settings name, else a local one, else a provider whose key is set. Whatever
 * is chosen for the user is announced. `out` starts zeroed. */
int server_choose(const struct settings *settings, struct http *http,
                  const struct notifier *notifier, const struct cancel *cancel, struct server *out,
                  struct err *e);
