/*
 * tenant.h - the process that last used a folder, in words that outlast its keeper and a reboot.
 *
 * A lock cannot tell: process 1 closes its files before the kernel has ended the rest of its
 * namespace, and their mounts live until the last of them is gone.
 */
#pragma once

#include <sys/types.h>

#include "base/cancel.h"

/* "PID START-TIME BOOT-ID", or NULL if there is no such process; the caller frees it. */
char *tenant_describe(pid_t pid);

/* If that very process is still there, kills it and waits until its namespace is empty. */
int tenant_evict(const char *description, const struct cancel *cancel, struct err *e);
