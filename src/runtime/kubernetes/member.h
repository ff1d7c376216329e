/*
 * member.h - find things in the cluster's objects. What is missing on the way is no failure.
 */
#pragma once

#include "base/json.h"

/* The member at a path such as "status.phase", or NULL; and its text, or "". */
json_t *member(const json_t *object, const char *path);
const char *member_text(const json_t *object, const char *path);

/* The first item of a list whose `key` has this text, or NULL. */
json_t *member_with(const json_t *list, const char *key, const char *text);
