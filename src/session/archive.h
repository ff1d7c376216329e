/*
 * archive.h - a session's place in the store: a new conversation, or the one that it goes on with.
 *
 * Only messages come back from the store. The sandbox, the network, the model and the system prompt
 * are always those of today's settings.
 */
#pragma once

#include "agent/agent.h"
#include "config/option.h"
#include "gate/secret_matcher.h"
#include "snapshot/deed.h"
#include "store/scribe.h"

struct session;

struct archive {
    struct scribe scribe; /* its store is NULL if nothing is read or kept */
    bool is_kept;
    json_t *past; /* the summary of the conversation that is resumed, or NULL */
    struct matcher *hidden;
    uint64_t messages; /* how many there have been, stored or not */

    /* Of this run's prompts that stand, for a conversation that has no store to find them in. */
    struct turn_place *turns;
    size_t turn_count;
    uint64_t after_prompt; /* `messages`, just after the latest */
};

/* Once the project is known, and before anything slow: finds and holds the conversation, and sets
 * the session's id. Returns STATUS_DONE, or how it failed. */
enum status archive_open(struct session *session, const struct settings *settings,
                         const struct cancel *cancel, struct err *e);

/* Once the model, the sandbox, the tools and the system prompt are there: gives the agent its past
 * and its recorder, and puts what the model must know of the break in front of the survey. */
int archive_attach(struct session *session, struct err *e);

/* Around each prompt. If its end cannot be stored, an outcome that was done is no longer. */
void archive_begin(struct archive *archive, const char *prompt, const struct cancel *cancel);
void archive_end(struct archive *archive, struct outcome *outcome);

/* The entries of its chronicle, or NULL if none is stored. After a failure, those read. */
int archive_read(struct session *session, json_t **entries, struct err *e);

/* Takes back the entries from this number on, and gives the agent the history that is left. */
int archive_rewind(struct session *session, uint64_t first, struct err *e);

void archive_note_model(struct archive *archive, const char *model);

void archive_drop(struct archive *archive);
