/*
 * gauge.h - how full the model's window is, with no tokenizer at hand.
 *
 * Texts have a weight: an estimate of their tokens, a little high for most. The gauge turns the
 * weight of a prompt into tokens by what the server has said of earlier ones.
 */
#pragma once

#include "model/message.h"

/* What a chat template puts around a message or a call. */
#define GAUGE_FRAME_WEIGHT ((uint64_t)8)

uint64_t gauge_weigh_text(struct span text);
uint64_t gauge_weigh_json(const json_t *value);
uint64_t gauge_weigh_tools(const json_t *described);
uint64_t gauge_weigh_images(const json_t *images);
uint64_t gauge_weigh(const struct message *message);

/* Adds `text` or, if it weighs more than `weight`, its start and end around a note. The note alone
 * weighs up to GAUGE_NOTE_WEIGHT. */
#define GAUGE_NOTE_WEIGHT ((uint64_t)26)
void gauge_cut(struct buf *out, struct span text, uint64_t weight);

/* The highest cap that brings the sum of these weights down to `total`. */
uint64_t gauge_share(const uint64_t *weights, size_t count, uint64_t total);

/* A zeroed struct takes weights for tokens. */
struct gauge {
    uint64_t weight, tokens; /* of the last prompt that the server counted */
    uint64_t refused_tokens; /* the least that it refused without naming its window; or 0 */
    uint64_t longest_reply_weight;
};

void gauge_note_count(struct gauge *gauge, uint64_t weight, uint64_t tokens);

/* The prompt that was counted is gone, but for a start of this weight. */
void gauge_note_compaction(struct gauge *gauge, uint64_t weight);

/* A prompt did not fit. `window_tokens` is 0 if that is still unknown. */
void gauge_note_overflow(struct gauge *gauge, uint64_t weight, uint64_t window_tokens);

uint64_t gauge_tokens(const struct gauge *gauge, uint64_t weight);

/* The most that a prompt of this many tokens may weigh. */
uint64_t gauge_capacity(const struct gauge *gauge, uint64_t tokens);
