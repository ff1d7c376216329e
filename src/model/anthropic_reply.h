/*
 * anthropic_reply.h - the events of a reply from Anthropic's Messages API.
 *
 * If the model thought, the echo's "blocks" are the reply's blocks in order: its thinking as it
 * came, and for the rest only a place, as {"type": "tool_use"} or {"type": "text", "at": OFFSET}.
 */
#pragma once

#include "model/provider.h"

enum reading anthropic_read(struct assembly *assembly, const json_t *event);
