/*
 * sentry.h - see that a pod's network is shut, by trying to get out of it.
 *
 * A cluster accepts a NetworkPolicy whether or not anything enforces it. So process 1 connects to
 * the one server that is known to be up, the cluster's API, at each address that it has. An answer
 * proves that the way is open. Silence proves less, so it counts only while the pod's own link is
 * known to work, and the trying never stops.
 */
#pragma once

#include "core/err.h"

/* Returns once the API has been out of reach for a while, which may take a policy some seconds.
 * From then on a thread keeps trying, and ends the sandbox if it ever gets through. `address` is
 * the API server's own, as IP:PORT; the Service's is in the environment. */
int sentry_post(const char *address, struct err *e);
