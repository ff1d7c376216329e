/*
 * paths.h - where hutch keeps its own things on the host. Results are the caller's to free.
 */
#pragma once

#include "core/err.h"
#include "core/strv.h"

/* A variable's value, unless it is unset or empty. */
const char *paths_getenv(const char *name);

char *paths_home(void);

/* Whether a real path is that of the home folder, or of one above it. */
bool paths_holds_home(const char *path);

/* $HUTCH_HOME, else hutch under $XDG_CONFIG_HOME. */
char *paths_config(void);

/* $HUTCH_HOME, else hutch under $XDG_DATA_HOME. */
char *paths_data(void);

/* The folder of the stored conversations, within that one. */
char *paths_store(void);

/* That of the workspaces, within it too. Always absolute. */
char *paths_workspaces(void);

/* That of the running native sandboxes' own files, within it too. */
char *paths_scratch(void);

/* Adds the config, data and runtime folders, whether they exist or not. */
void paths_own(struct strv *out);

/* Whether a real path is one of those, or lies in one. */
bool paths_is_own(const char *real);

/* For the sockets and locks of running sandboxes. Makes the folder, and refuses one that anyone
 * else could have made or can enter. */
int paths_runtime(char **out, struct err *e);
