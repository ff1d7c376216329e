/*
 * ledger.h - what one conversation did to a project, and what has become of that since.
 *
 * It is a file of deeds in the vault's folder, and only ever grows. All else follows from playing
 * them in order. Anyone may read it; whoever adds to it must hold it.
 */
#pragma once

#include "snapshot/deed.h"

/* Where a step's changes are. */
enum place {
    PLACE_NONE,      /* it is no step, or changed nothing */
    PLACE_LANDED,    /* in the project */
    PLACE_WAITING,   /* only in the copy */
    PLACE_UNDONE,    /* an apply would bring them back */
    PLACE_ABANDONED, /* the conversation went on without them */
};

#define PLACES(place) (1U << (place))

struct ledger_entry {
    struct deed deed;
    size_t turn;         /* the index of the latest turn up to here */
    bool stands;         /* it changed the project, and has not been taken back */
    enum place place;    /* the rest is for steps */
    enum place fallback; /* when it is taken out of the project */
    enum place at_turn;  /* as the latest turn began, or as the step ended */
};

struct ledger {
    char *id;
    char *folder; /* the conversation's own; what else is put there goes with the ledger */
    struct ledger_entry *entries;
    size_t count;
    int fd;
    off_t read_bytes;
    bool is_held;
};

/* Adds the id of each conversation that has a ledger. */
int ledger_list(const struct vault *vault, struct strv *ids, struct err *e);

/* Reads it. With VAULT_EXISTING, -ENOENT if there is none. One of a later format is refused. */
int ledger_open(const struct vault *vault, const char *id, enum vault_access access,
                struct ledger **out, struct err *e);
void ledger_drop(struct ledger **ledger);

/* Whether it can be read or not. Adds to `freed_bytes`. */
int ledger_remove(const struct vault *vault, const char *id, uint64_t *freed_bytes, struct err *e);

/* Waits until nobody else holds it, and reads what they have added. -EBUSY at the deadline. */
int ledger_hold(struct ledger *ledger, int64_t deadline_ms, const struct cancel *cancel,
                struct err *e);
void ledger_release(struct ledger *ledger);

/* Its snapshots must have been flushed. A deed with no time gets the present. */
int ledger_add(struct ledger *ledger, const struct deed *deed, struct err *e);

/* The steps from `first` on that are in one of these PLACES(). */
struct indices ledger_steps(const struct ledger *ledger, size_t first, unsigned places);

/* The latest of this kind, or NULL. */
const struct ledger_entry *ledger_latest(const struct ledger *ledger, enum deed_kind kind);

/* Whether a copy has work that exists nowhere else. */
bool ledger_is_waiting(const struct ledger *ledger);

/* Of its last deed; 0 if it has none. */
int64_t ledger_time_ms(const struct ledger *ledger);
