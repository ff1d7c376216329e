/*
 * redaction.h - keeps the keys, secrets and proxies' passwords of the settings out of the store
 * and of attachments.
 *
 * hutch puts none in a message, but a user may paste one, and a project's file may hold one.
 */
#pragma once

#include "base/json.h"
#include "config/option.h"
#include "gate/secret_matcher.h"

/* NULL if there is nothing to hide, which the other functions accept. */
struct matcher *redaction_new(const struct settings *settings);

/* Both return a copy, with a star for each hidden byte. */
char *redaction_of_text(const struct matcher *hidden, const char *text);
json_t *redaction_of_json(const struct matcher *hidden, json_t *value);

/* Changes what message_to_json() gave, and not the message. */
void redaction_apply(const struct matcher *hidden, json_t *message);
