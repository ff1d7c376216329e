/*
 * post.h - which keeper runs a workspace just now.
 *
 * A keeper locks a file in the workspace's folder for as long as it may touch the workspace, and
 * writes its socket's path there. The kernel names the lock's holder, so any version of hutch can
 * stop a keeper of any other, with or without a socket.
 */
#pragma once

#include "base/cancel.h"

/* Waits for the last keeper to go. Returns a descriptor, which holds the post until it is closed.
 * The process must call nothing else of this file meanwhile: that would release it. */
int post_take(const char *folder, const struct cancel *cancel, struct err *e);

int post_announce(int post, const char *socket_path, struct err *e);

/* NULL if the post is free. Otherwise the socket's path, or "" if there is none yet; the caller
 * frees it. */
char *post_find_keeper(const char *folder);

/* Tells the keeper to stop, if there is one, and returns once it has. */
int post_vacate(const char *folder, const struct cancel *cancel, struct err *e);
