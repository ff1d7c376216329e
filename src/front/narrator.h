/*
 * narrator.h - a conversation's events, told to a person in plain lines.
 */
#pragma once

#include "agent/event.h"
#include "front/refusals.h"

struct narrator {
    struct console *console;

    /* Where the model's words go as they arrive. With -1 they are held, and told on stderr only if
     * a tool call follows: the answer is then the caller's to print, and stands in a log once. */
    int text_fd;
    struct buf held;
    bool has_spoken; /* in this reply */
    bool is_thinking;
    struct refusals refusals;

    /* The call is the user's own command, whose output goes to stdout as it comes. */
    bool is_aside;
    size_t aside_bytes;
};

#define NARRATOR_INIT(its_console, fd) \
    ((struct narrator){(its_console), (fd), .held = BUF_INIT(64 * KIB)})

void narrator_drop(struct narrator *narrator);

/* For a struct event_sink, whose context is the narrator. */
void narrator_tell(void *context, const struct event *event);

/* It also asks the person, if there is one at the terminal. */
struct event_sink narrator_sink(struct narrator *narrator);
