/*
 * resolve.h - open a path under the kernel's rules for where it may lead. Needs Linux 5.6.
 */
#pragma once

#include <linux/openat2.h>

/* As openat(), with RESOLVE_ flags; always close-on-exec. Safe between fork and exec. */
int resolve_open(int dir_fd, const char *path, int flags, unsigned rules);
