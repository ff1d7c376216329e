/*
 * proxy.h - the company's proxy, from the settings or else from the variables that curl reads.
 *
 * A proxy's URL may hold a password, so no message repeats one.
 */
#pragma once

#include "base/http.h"
#include "config/option.h"

/* For the table of options. */
int proxy_check(const char *text, struct err *e);

/* The URL with "(hidden)" for its user and password; the caller frees it. */
char *proxy_conceal(const char *text);

/* Fills `settings->proxies`, and withholds each variable of a proxy that has a password. */
void proxy_resolve(struct settings *settings);

/* For hutch's own requests. It points into the settings. */
struct http_route proxy_route(const struct settings *settings);

/* Whether the gate can use it: libcurl knows more kinds. */
bool proxy_is_plain(const char *url);
