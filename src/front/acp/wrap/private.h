/*
 * private.h - the relay between an editor and a wrapped agent, for its own files.
 *
 * One thread does the relaying. Requests get new ids in both directions, so neither side can answer
 * what it was not asked.
 */
#pragma once

#include "base/echo.h"
#include "front/acp/params.h"
#include "front/acp/wrap/errand.h"
#include "front/acp/wrap/inbox.h"
#include "front/acp/wrap/sieve.h"
#include "front/acp/wrap/terminals.h"
#include "front/refusals.h"
#include "sandbox/vigil.h"
#include "session/bare.h"

#define WRAP_PENDING_MAX 64
#define WRAP_QUESTIONS_MAX 16

/* A request of the editor's, which the agent is to answer. Zeroed while its place is free. */
struct pending {
    const struct passage *passage;
    json_t *id;        /* the editor's */
    json_int_t number; /* the id that the agent was given */
    json_t *session, *cwd;

    /* For a prompt. */
    int64_t due_ms;
    enum {
        PENDING_WORKING,
        PENDING_CANCELLED,
        PENDING_TIMED_OUT,
    } state;
};

/* Lasts while any prompt is pending. */
struct turn {
    char *session; /* that hears from hutch; NULL between turns */
    struct vigil vigil;
    struct wrap_errand question;
    int answer;        /* to that, on its way to the gate */
    struct strv notes; /* that no session has heard yet */
};

struct wrap {
    const struct settings *settings;
    const struct strv *argv;
    struct console console;
    struct refusals refusals;
    struct bare bare;
    struct places places;
    struct wrap_inbox inbox;

    struct program *agent; /* NULL until `initialize` */
    struct jsonrpc_reader lines;
    bool has_lines; /* perhaps */
    struct echo stderr_echo;

    struct pending pending[WRAP_PENDING_MAX];
    json_int_t last_number;
    json_t *folders; /* inside, by session */
    bool has_told_of_servers;
    struct turn turn;

    struct wrap_errand questions[WRAP_QUESTIONS_MAX];
    struct wrap_terminals terminals;
    int64_t display_ms; /* before which no running terminal is shown again */

    struct err failure; /* once its code is set, the relay ends */
    int exit_code;
};

/* wrap.c. Only the first failure counts. */
void wrap_fail(struct wrap *wrap, int exit_code, const struct err *why);

/* agent.c: the process, and its lines. */
int wrap_agent_start(struct wrap *wrap, struct err *e);
void wrap_agent_stop(struct wrap *wrap);

/* Takes the message. False if the agent has left too much unread. */
bool wrap_agent_send(struct wrap *wrap, json_t *message);

/* Whether wrap_agent_step() has work that its descriptor will not announce. */
bool wrap_agent_is_ready(const struct wrap *wrap);
void wrap_agent_step(struct wrap *wrap);

/* editor.c: the editor's requests, and the way of their answers. */
void wrap_editor_take(struct wrap *wrap, const struct jsonrpc_message *message);
void wrap_editor_answer(struct wrap *wrap, const struct jsonrpc_message *reply);

/* Deals with the prompts that are overdue, and returns when the next will be. */
int64_t wrap_editor_keep_time(struct wrap *wrap);

/* Gives the relay's failure to every request that is open. */
void wrap_editor_abandon(struct wrap *wrap);

/* The folder inside of the session that `params` name. */
const char *wrap_editor_folder(const struct wrap *wrap, const json_t *params);

/* inward.c: each changes `params` to what the agent is to get, or fails. */
int wrap_inward_initialize(struct wrap *wrap, json_t *params, struct err *e);
int wrap_inward_session(struct wrap *wrap, json_t *params, struct err *e);
int wrap_inward_list(struct wrap *wrap, json_t *params, struct err *e);
int wrap_inward_prompt(struct wrap *wrap, json_t *params, struct err *e);

/* serve.c: the agent's requests and notifications. */
void wrap_serve(struct wrap *wrap, const struct jsonrpc_message *message);
void wrap_serve_answer(struct wrap *wrap, struct wrap_errand *question);

/* Answers and shows what the terminals have come to, and returns when to call it again. */
int64_t wrap_serve_terminals(struct wrap *wrap);

/* turn.c: snapshots, the gate, and what hutch itself has to say. */
struct notifier wrap_turn_notifier(struct wrap *wrap);
struct observer wrap_turn_observer(struct wrap *wrap);

/* Adds what the agent should know of an undo to `news`. */
int wrap_turn_begin(struct wrap *wrap, const char *session, struct buf *news, struct err *e);
int wrap_turn_end(struct wrap *wrap, struct err *e);

/* For when the vigil's descriptor is readable, and the question's. */
void wrap_turn_hear(struct wrap *wrap);
void wrap_turn_answer(struct wrap *wrap);

/* Between turns: has git's files checked, and takes note of what the gate has refused. */
void wrap_turn_catch_up(struct wrap *wrap);
