/*
 * roster.h - the stored conversations, as an editor's sessions. Their ids are the same, and whole.
 */
#pragma once

#include "base/json.h"

/* The result of session/list. */
int roster_list(const json_t *params, json_t **result, struct err *e);

/* Its summary, as in store/catalog.h. That is left NULL if there is none. */
int roster_find(const char *id, json_t **summary, struct err *e);

/* As `hutch session rm`, but one that is not there is no failure. */
int roster_remove(const char *id, struct err *e);
