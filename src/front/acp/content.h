/*
 * content.h - a prompt's content blocks, as words and attachments.
 *
 * A link is read through the sandbox, so the model gets no file that it could not read itself.
 */
#pragma once

#include "front/acp/herald.h"

/* Whether they are sound, and say anything. It needs no session. */
int content_check(const json_t *blocks, struct err *e);

/* Adds their words to `prompt`, and attaches the rest. After a failure nothing is attached. */
int content_gather(const json_t *blocks, struct session *session, struct herald *herald,
                   struct buf *prompt, const struct cancel *cancel, struct err *e);
