/*
 * scribe.h - writes one run of a conversation, which the caller holds.
 *
 * Nothing is stored before the first entry, and each is committed before its call returns. One that
 * could not be is kept and goes in ahead of the next, so a passing fault leaves no gap.
 */
#pragma once

#include "model/model.h"
#include "store/store.h"

#define ENTRY_MESSAGE "message"
#define ENTRY_COMPACTION "compaction"
#define ENTRY_REWIND "rewind"

struct scribe {
    struct store *store;
    const char *id;

    /* Owned, and set before the first entry. */
    char *title; /* counts only for a new conversation */
    char *project, *model, *runtime, *image, *system_prompt;
    json_t *tools;

    int64_t run;     /* its number; 0 until it is stored */
    bool has_status; /* of an earlier prompt, which the next entry takes back */
    struct scribe_entry *waiting;
    size_t waiting_count;
};

/* Leaves the store open. */
void scribe_drop(struct scribe *scribe);

/* `body` is a message; or for a compaction an array of them; or for a rewind the number of the
 * first entry that it takes back. `usage` may be NULL. */
int scribe_add(struct scribe *scribe, json_t *body, const struct usage *usage, struct err *e);

/* What follows is a new run, of this model. */
void scribe_change_model(struct scribe *scribe, const char *model);

/* Says how the latest prompt ended. `error` may be NULL. */
int scribe_end(struct scribe *scribe, const char *status, const char *error, struct err *e);
