/*
 * pull.h - download an image from a registry into the store.
 */
#pragma once

#include "base/http.h"
#include "base/notice.h"

/* Asks the registry even if the store has that name, and downloads only the layers that it lacks.
 * Uses threads, which have all ended when it returns. */
int image_pull(const char *name, const struct http_route *route, const struct notifier *notifier,
               const struct cancel *cancel, struct err *e);
