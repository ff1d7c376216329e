/*
 * arrival.h - wait for a Job's pod to run, and say in the cluster's words why it does not.
 */
#pragma once

#include "runtime/kubernetes/kubectl.h"
#include "runtime/runtime.h"

/* The namespace takes only pods that meet the "restricted" Pod Security Standard. */
#define ARRIVAL_RESTRICTED (-EKEYREJECTED)

/* `job` is as the cluster has it. Gives the pod, once its container runs. */
int arrival_await(const struct cluster *cluster, const struct launch *launch, const json_t *job,
                  json_t **out, struct err *e);

/* Whether the pod has ended or is being ended. If so, `e` says how: "was evicted: ...". */
bool arrival_explain_end(const json_t *pod, struct err *e);
