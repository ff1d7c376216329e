/*
 * stored.h - the stored conversations, as an editor's sessions. Their ids are the same, and whole.
 */
#pragma once

#include "base/json.h"

/* The result of session/list. */
int stored_list(const json_t *params, json_t **result, struct err *e);

/* Its summary, as in store/catalog.h. That is left NULL if there is none. */
int stored_find(const char *id, json_t **summary, struct err *e);

/* As `hutch session rm`, but one that is not there is no failure. */
int stored_remove(const char *id, struct err *e);
