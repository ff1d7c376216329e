/*
 * desk.h - serves the gate's commands (gate/message.h) on one client's connection.
 */
#pragma once

#include "gate/gate.h"
#include "keeper/link.h"

/* The owner sets the first three members, and zeroes the rest. */
struct desk {
    struct gate *gate;
    struct link *client;
    struct strv *added_rules;
    struct watcher watcher;
    bool is_watching;
    char *awaited; /* the target of a GATE_AWAIT */
};

/* The body of a FRAME_GATE. False if it is no command. */
bool desk_serve(struct desk *desk, struct span body);

/* After any desk has served a command. */
void desk_review(struct desk *desk);

/* The client's operation has ended, or the client has gone. */
void desk_close(struct desk *desk);
