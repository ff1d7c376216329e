/*
 * agent.h - the loop: ask the model, run the tools that it calls, and ask again until it answers.
 *
 * The model, the tools and the listener are all given to it. It knows of no server or terminal.
 */
#pragma once

#include "agent/checkpointer.h"
#include "agent/consent.h"
#include "agent/gauge.h"
#include "agent/history.h"
#include "agent/recorder.h"
#include "agent/status.h"
#include "tools/tool.h"

/* Judges an answer or, given none, the work as it stands when the turns have run out. STATUS_DONE
 * accepts. STATUS_CHECK_FAILED and STATUS_INVALID_OUTPUT reject, with `feedback` for the model and
 * `e` for the user. Any other status ends the run. */
struct reviewer {
    enum status (*review)(void *context, const char *answer, struct buf *feedback,
                          const struct cancel *cancel, struct err *e);
    void *context;
};

/* Starts a new sandbox in place of one that died, and adds what the model must know of that. */
struct replacer {
    int (*replace)(void *context, struct buf *news, const struct cancel *cancel, struct err *e);
    void *context;
};

struct agent {
    struct model *model;
    const struct tool *const *tools;
    struct shell *shell; /* for the tools */
    int64_t command_timeout_ms;
    struct reviewer reviewer; /* zeroed to accept any answer */
    struct replacer replacer; /* zeroed to end the run with its sandbox */
    struct recorder recorder;
    struct checkpointer checkpointer;
    struct event_sink sink;
    uint64_t max_turns; /* for one prompt; 0 for no limit */
    struct consent consent;
    struct history history;
    struct gauge gauge;
    unsigned epoch; /* as in struct tool_context */
};

/* Frees its history and its consent. */
void agent_drop(struct agent *agent);

struct outcome {
    enum status status;
    struct err error; /* unless it is done */
    char *answer;     /* the model's latest words; NULL if it has said nothing */
    uint64_t turns;
    struct usage usage;
};

static inline void outcome_drop(struct outcome *outcome) {
    free(outcome->answer);
}

/* Takes a user's message that is to stand before the next prompt. Fails if the recorder does. */
int agent_tell(struct agent *agent, struct message *message, struct err *e);

/* However it ends, the history is fit to go on from. `outcome` starts zeroed. */
void agent_run(struct agent *agent, const char *prompt, const struct cancel *cancel,
               struct outcome *outcome);

/* About how much of the window the conversation takes as it stands. */
uint64_t agent_prompt_tokens(const struct agent *agent);

/* Takes a history in place of its own, between prompts. The recorder is not told. */
void agent_take_history(struct agent *agent, struct history *history);

/* Forgets what it knew of the last model, and what only that one could be sent back. */
void agent_note_new_model(struct agent *agent);

/* Compacts the history now, between prompts. `outcome` starts zeroed. */
void agent_compact(struct agent *agent, const struct cancel *cancel, struct outcome *outcome);
