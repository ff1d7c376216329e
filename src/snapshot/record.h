/*
 * record.h - one line of a ledger, and its JSON. No I/O.
 */
#pragma once

#include "base/json.h"
#include "snapshot/vault/camera.h"

/* Two snapshots. */
struct difference {
    struct oid before, after;
};

static inline bool difference_is_empty(const struct difference *difference) {
    return oid_equal(&difference->before, &difference->after);
}

/* Places in a ledger, in rising order. Starts zeroed. */
struct indices {
    size_t *items;
    size_t count;
};

void indices_add(struct indices *indices, size_t index);
void indices_drop(struct indices *indices);

enum record_kind {
    RECORD_TURN,  /* a prompt; the steps up to the next one are its own */
    RECORD_BEGIN, /* calls are about to run on the project itself, which is as `before` has it */
    RECORD_STEP,  /* what they changed */

    /* The moves. Their difference is what they did to the project. */
    RECORD_APPLY, /* of steps */
    RECORD_UNDO,  /* of steps and moves */
    RECORD_REDO,  /* of an undo */
};

enum record_flag {
    RECORD_IN_COPY = 1 << 0,   /* a step that did not touch the project */
    RECORD_UNSURE = 1 << 1,    /* a step whose end was not seen, so it may hold the user's edits */
    RECORD_AUTOMATIC = 1 << 2, /* an apply that stands in for a live mount */
    RECORD_PARTIAL = 1 << 3,   /* an apply of only `part` */
    RECORD_FORCED = 1 << 4,    /* a move that overwrote something */
};

struct record {
    enum record_kind kind;
    unsigned flags;
    int64_t time_ms;
    struct difference difference, part;
    struct indices of;
    uint64_t message;             /* of a turn: how many stored messages precede its prompt */
    struct exclusions exclusions; /* of a turn */
};

void record_drop(struct record *record);

static inline bool record_is_move(const struct record *record) {
    return record->kind >= RECORD_APPLY;
}

/* "turn", "apply" and so on. */
const char *record_kind_name(enum record_kind kind);

json_t *record_to_json(const struct record *record);

/* `out` starts zeroed, and needs dropping either way. */
bool record_from_json(const json_t *json, struct record *out);
