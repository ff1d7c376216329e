/*
 * params.h - the members of an editor's request, and the errors that it can be answered with.
 */
#pragma once

#include "base/jsonrpc.h"

/* These and JSON-RPC's own may be the code of a struct err. Any other is an internal error. */
#define ACP_AUTH_REQUIRED (-32000)
#define ACP_NOT_FOUND (-32002)
#define ACP_CANCELLED (-32800)

/* The value as a C string, or NULL if it is no string or holds a NUL. */
const char *params_string(const json_t *value);

/* A member that must be such a string. */
int params_text(const json_t *object, const char *key, const char **out, struct err *e);

/* An absolute path, made normal. The caller frees it. */
int params_path(const json_t *value, const char *what, char **out, struct err *e);

/* A member that must be an array, if it is there. */
int params_list(const json_t *object, const char *key, const json_t **out, struct err *e);

int params_no_session(const char *id, struct err *e);

/* The answer to a request that returned `r`. Takes `result`, where NULL is an empty object. */
json_t *params_reply(json_t *id, int r, json_t *result, const struct err *e);
