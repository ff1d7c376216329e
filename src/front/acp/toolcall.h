/*
 * toolcall.h - the model's calls as an editor shows them, with the editor's paths.
 *
 * A call gets an id of ours, since a model's may come again. For the session's thread alone.
 */
#pragma once

#include "front/acp/places.h"
#include "front/acp/ticker.h"
#include "session/session.h"

struct toolcalls {
    const struct link *link;
    const struct session *session; /* if it is not open, no path is known */
    struct places places;
    char *id; /* of the call that is under way, or NULL */
    struct ticker *ticker;
};

/* As the `approve` of a struct event_sink. */
int toolcalls_approve(struct toolcalls *calls, const struct tool_call *call, struct approval *out,
                      const struct cancel *cancel, struct err *e);

/* For EVENT_TOOL_CALL, EVENT_TOOL_OUTPUT and EVENT_TOOL_RESULT. */
void toolcalls_begin(struct toolcalls *calls, const struct tool_call *call);
void toolcalls_add_output(struct toolcalls *calls, struct span output);
void toolcalls_end(struct toolcalls *calls, const struct event *result);
