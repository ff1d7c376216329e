/*
 * talk.h - the conversation's side of the terminal UI: open one, take each thing that the user
 * sends, and close it. These block, so they run beside the thread that reads the keys, one at a
 * time.
 */
#pragma once

#include "front/narrator.h"
#include "front/switchover.h"
#include "front/tui/desk.h"

/* Starts with its first three members set, and must not move. */
struct talk {
    struct desk *desk;
    const struct settings *settings;
    int stop_fd; /* the token's, in the form of base/signals.h */

    struct session session;
    struct switchover switchover;
    struct narrator *narrator; /* speaks in the desk's place while the terminal is lent */
    bool is_over;              /* only talk_close() is left */
    struct outcome outcome;    /* how it has come to that */
};

void talk_open(struct talk *talk);

/* A prompt, a !command or a /command. False if it failed or was stopped. */
bool talk_take(struct talk *talk, const char *text);

/* Ends the sandbox, and says what went wrong and how to resume. */
void talk_close(struct talk *talk);

/* As switchover_make(), and shows its past. If that fails the talk is over. */
void talk_switch(struct talk *talk, const char *id);
