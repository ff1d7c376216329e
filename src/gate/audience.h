/*
 * audience.h - the clients that watch the gate while their commands run: what each has been told,
 * what they are being asked, and the answers that hold until those commands end. No I/O.
 */
#pragma once

#include <sys/queue.h>

#include "gate/journal.h"

/* The most targets that one watcher is told of, and that are asked about while commands run. */
#define AUDIENCE_TARGETS_MAX 64

/* The owner sets the first three members, and zeroes the rest. */
struct watcher {
    void (*tell)(void *context, const struct gate_record *record);
    void *context;
    bool can_answer;

    LIST_ENTRY(watcher) siblings;
    struct strv told;
};

enum consent {
    CONSENT_REFUSED,
    CONSENT_AWAITED,
    CONSENT_GIVEN,
};

struct question {
    struct fate refusal; /* should the answer be no */
    enum consent consent;
};

/* Starts zeroed. */
struct audience {
    LIST_HEAD(, watcher) watchers;
    struct question *questions;
    struct fate *untold; /* what happened while nobody was watching */
    size_t question_count, untold_count;
};

void audience_drop(struct audience *audience);

/* A watcher that joins is told what nobody has heard yet, and asked what nobody has answered. */
void audience_join(struct audience *audience, struct watcher *watcher);

/* True if that has changed any consent. */
bool audience_leave(struct audience *audience, struct watcher *watcher);

void audience_tell(struct audience *audience, const struct fate *fate);

enum consent audience_consent(const struct audience *audience, const struct target *target);

/* The same, but first puts the question if it is new and there is someone to answer it. */
enum consent audience_ask(struct audience *audience, const struct fate *refusal);

bool audience_has_answered(const struct audience *audience, const struct target *target);

/* False if no answer is awaited for that target: the first one counts. */
bool audience_answer(struct audience *audience, const struct target *target, enum consent consent);
