/*
 * story.h - a conversation's events, as rows: the finished ones, and what is under way. No I/O.
 */
#pragma once

#include "front/refusals.h"
#include "front/tui/card.h"
#include "front/tui/markdown.h"

#define STORY_PROMPT_MARK "› "

struct story {
    struct rows finished; /* since they were last taken away */
    bool verbose;
    bool is_in_notes; /* which stand together, with no gap */

    struct markdown *prose; /* the reply or the reasoning that is arriving, or NULL */
    bool is_reasoning;
    struct card *card; /* the call that is running, or NULL */
    int64_t card_began_ms;

    const char *activity; /* for the spinner */
    bool is_downloading;
    uint64_t done_bytes, total_bytes;
    struct refusals refusals;
};

void story_drop(struct story *story);

void story_tell(struct story *story, const struct event *event);

/* Finishes what is under way, as far as it has come. */
void story_settle(struct story *story);

/* Leaves a gap, and returns the rows to add something to that stands by itself. */
struct rows *story_begin_block(struct story *story);

/* A remark of hutch's own. */
void story_note(struct story *story, unsigned ink, const char *format, ...) PRINTF(3);

/* Adds what is under way. */
void story_draw(const struct story *story, struct rows *passing);
