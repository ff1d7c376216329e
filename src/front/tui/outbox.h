/*
 * outbox.h - what the user has typed and not yet sent: the editor's text, and the prompts that wait
 * for the turn to end. No I/O.
 */
#pragma once

#include "front/tui/editor.h"

struct outbox {
    struct editor *editor;
    struct strv queue; /* the oldest first */
};

void outbox_drop(struct outbox *outbox);

/* Moves the editor's text, unless it is blank, to the end of the queue. False if that is full. */
bool outbox_submit(struct outbox *outbox);

/* The oldest in the queue, which the caller frees, or NULL. */
char *outbox_next(struct outbox *outbox);

/* Puts the queue back in front of the editor's text. */
void outbox_take_back(struct outbox *outbox);

/* Adds to the editor's text: on a line in front of it, or at its end. */
void outbox_prepend(struct outbox *outbox, struct span text);
void outbox_append(struct outbox *outbox, struct span text);

void outbox_draw_queue(const struct outbox *outbox, struct rows *passing);
