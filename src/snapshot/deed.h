/*
 * deed.h - one line of a ledger, and its JSON. No I/O.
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

enum deed_kind {
    DEED_TURN,  /* a prompt; the steps up to the next one are its own */
    DEED_BEGIN, /* calls are about to run on the project itself, which is as `before` has it */
    DEED_STEP,  /* what they changed */

    /* The moves. Their difference is what they did to the project. */
    DEED_APPLY, /* of steps */
    DEED_UNDO,  /* of steps and moves */
    DEED_REDO,  /* of an undo */
};

enum deed_flag {
    DEED_IN_COPY = 1 << 0,   /* a step that did not touch the project */
    DEED_UNSURE = 1 << 1,    /* a step whose end was not seen; see present_settle() */
    DEED_AUTOMATIC = 1 << 2, /* an apply that stands in for a live mount */
    DEED_PARTIAL = 1 << 3,   /* an apply of only `part` */
    DEED_FORCED = 1 << 4,    /* a move that overwrote something */
    DEED_BY_USER = 1 << 5,   /* a turn with no prompt: the user's own work in a copy */
};

struct deed {
    enum deed_kind kind;
    unsigned flags;
    int64_t time_ms;
    struct difference difference, part;
    struct indices of;

    /* Of a turn. */
    uint64_t message; /* how many stored messages precede its prompt, which ties the two together */
    struct exclusions exclusions;
};

/* The least and the most that a prompt's turn can have as its `message`: the counts just after the
 * prompt before it, and just before itself. */
struct turn_place {
    uint64_t first, last;
};

void deed_drop(struct deed *deed);

static inline bool deed_is_move(const struct deed *deed) {
    return deed->kind >= DEED_APPLY;
}

/* "turn", "apply" and so on. */
const char *deed_kind_name(enum deed_kind kind);

json_t *deed_to_json(const struct deed *deed);

/* `out` starts zeroed, and needs dropping either way. */
bool deed_from_json(const json_t *json, struct deed *out);
