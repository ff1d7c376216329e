/*
 * cluster.h - from the settings to what the Kubernetes runtime is asked for.
 */
#pragma once

#include "config/option.h"
#include "runtime/spec.h"

/* Refuses what a pod cannot do, and the options for one anywhere else. `out` borrows from the
 * settings and from `patch`, which is read just once: the agent may be able to change that file. */
int cluster_resolve(const struct settings *settings, struct buf *patch, struct cluster_spec *out,
                    struct err *e);

/* Adds the paths of the patch and, on this runtime, of the files that KUBECONFIG names. */
void cluster_list_configs(const struct settings *settings, struct strv *out);
