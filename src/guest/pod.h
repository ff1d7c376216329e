/*
 * pod.h - how the guest comes to be process 1 of a Kubernetes pod, with the host on its stdio.
 *
 * A container's own output goes to the node's logs, and that of `kubectl exec` does not. So the pod
 * starts as a shell that waits. The guest arrives by an exec, and runs there as the tether: it has
 * that shell become the guest too, and hands it the exec's stdin, stdout and stderr. No command has
 * run by then, so nobody else can be at either end.
 */
#pragma once

#include "core/err.h"

/* Returns only with a failure: an exec lasts as long as its process. */
int pod_tether(struct err *e);

/* For process 1. Takes what follows POD_COMMAND. */
int pod_take_over(char **arguments, struct err *e);

/* Once the sentry has read them: they only lead programs to an API that will not answer. */
void pod_forget_variables(void);
