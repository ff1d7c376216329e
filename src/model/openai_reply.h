/*
 * openai_reply.h - the chunks of a chat completion, as OpenAI and its many imitators send them.
 *
 * The echo holds "reasoning_as", the name under which the reasoning came; "reasoning_details" and
 * "extra_content", which are opaque; and each call's own extra_content.
 */
#pragma once

#include "model/provider.h"

enum reading openai_read(struct assembly *assembly, const json_t *chunk);
