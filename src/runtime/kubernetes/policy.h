/*
 * policy.h - the NetworkPolicy that shuts a sandbox's pod in. guest/sentry.h sees that it holds.
 */
#pragma once

#include "base/json.h"

/* Allows nothing, in or out. It belongs to the Job, as the cluster has that, and ends with it. */
json_t *policy_for(const json_t *job, const char *id);

/* Policies add up, so one that allows something to every pod of the namespace allows it to ours.
 * Fails if the list has such a one. */
int policy_check_others(const json_t *list, const json_t *pod, struct err *e);

/* The API server's own address, as HOST:PORT, in the answer to GET /api; or "". */
const char *policy_api_address(const json_t *versions);
