/*
 * chronicle.h - a stored conversation, read back.
 *
 * A chronicle is what `hutch session export --format json` prints, and docs/conversations.md
 * describes: a summary with "runs" and "entries". The other formats are made from it, with no I/O.
 */
#pragma once

#include "model/message.h"
#include "store/store.h"

#define ENTRY_DAMAGED "damaged"

/* Makes a summary into a chronicle. After a failure it has all that could be read. */
int chronicle_read(struct store *store, json_t *summary, struct err *e);

/* Hands over what a model needs to go on: the messages of the last compaction, and those since,
 * less all that was rewound. `take` takes each. What only another model than `model` could be sent
 * back is left out. */
int chronicle_replay(struct store *store, const char *id, const char *model,
                     void (*take)(void *context, struct message *message), void *context,
                     struct err *e);

/* The run that an entry belongs to, or NULL. */
const json_t *chronicle_run_of(const json_t *chronicle, const json_t *entry);

/* The message that stands for what a compaction left out, or NULL. */
const json_t *chronicle_summary_of(const json_t *entry);

/* For people. As Markdown, all that a user, a model or a command wrote stands in fences that it
 * cannot close; otherwise it is indented. Neither holds a control character. */
void chronicle_add_text(struct buf *out, const json_t *chronicle, bool as_markdown);

/* In the Agent Trajectory Interchange Format. */
json_t *chronicle_to_atif(const json_t *chronicle);

/* False for an entry that a rewind has taken back. */
bool chronicle_stands(const json_t *entry);

/* Whether it is what hutch told the model of its sandbox, in the user's role. */
bool chronicle_is_survey(const json_t *message);
