/*
 * think.h - thinking that arrives inside a reply's text, between <think> tags. No I/O.
 *
 * Only a block at the very start counts: anywhere else the reply is talking about the tag.
 */
#pragma once

#include "model/model.h"

struct think {
    enum {
        THINK_BEFORE,
        THINK_INSIDE,
        THINK_JUST_AFTER,
        THINK_AFTER
    } place;
    struct buf held;  /* what cannot be placed until more has come */
    size_t blank_len; /* of the white space that it starts with */
};

#define THINK_INIT(limit) ((struct think){.held = BUF_INIT(limit)})

void think_drop(struct think *think);

/* Passes on `text`, which may be cut anywhere, as text and reasoning. */
void think_split(struct think *think, struct span text,
                 void (*emit)(void *context, enum stream_part part, struct span text),
                 void *context);

/* At the end of the reply. */
void think_flush(struct think *think,
                 void (*emit)(void *context, enum stream_part part, struct span text),
                 void *context);

/* Some templates open the block in the prompt, and the reply only closes it. If this whole reply
 * does, moves the block off its front. */
bool think_take_unopened(struct span *text, struct span *thinking);
