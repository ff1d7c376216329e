/*
 * draft.h - the bytes of a request. No I/O.
 *
 * A long conversation is sent whole at every step, so the body is kept from one request to the
 * next, as far as the same messages stand in the same places.
 */
#pragma once

#include "model/provider.h"

#define DRAFT_MAX (256 * MIB)

struct kept_turn;

struct draft {
    struct buf body;
    size_t head_len; /* of what comes before the first turn */
    struct kept_turn *turns;
    size_t turn_count;
};

#define DRAFT_INIT ((struct draft){.body = BUF_INIT(DRAFT_MAX)})

/* Leaves it as new, which it must be after any change of dialect. */
void draft_drop(struct draft *draft);

/* Fills the body. False if it would pass DRAFT_MAX. */
bool draft_write(struct draft *draft, const struct provider *provider,
                 const struct dialect *dialect, const struct model_request *request, uint64_t cap);
