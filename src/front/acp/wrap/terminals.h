/*
 * terminals.h - the commands that a wrapped agent has its client run. They run inside.
 */
#pragma once

#include "base/json.h"
#include "sandbox/program.h"

#define TERMINALS_MAX 32
#define TERMINAL_OUTPUT_MAX MIB       /* that is kept for the agent, whatever it asks for */
#define TERMINAL_SHOWN_MAX (16 * KIB) /* to the user */

struct wrap_terminal {
    char id[32];
    uint64_t serial;
    struct program *program; /* NULL once it has ended */
    struct buf output;       /* the latest */
    size_t output_max;
    bool is_truncated, is_killed;
    bool is_released; /* it is then only there to be shown, until its place is needed */
    uint32_t status;

    json_t *waiters; /* the ids of the requests that await its end */
    json_t *display; /* the params of an update that shows it in its tool call, or NULL */
    bool has_news;   /* since that was sent */
};

/* Starts zeroed, and must not move. */
struct wrap_terminals {
    struct wrap_terminal items[TERMINALS_MAX];
    uint64_t made;
};

void wrap_terminals_drop(struct wrap_terminals *terminals);

/* `params` are those of terminal/create, and -EINVAL if they are wrong. A command that cannot be
 * run ends as it would in a shell. */
int wrap_terminals_create(struct wrap_terminals *terminals, const struct sandbox *sandbox,
                          const char *cwd, const json_t *params, struct wrap_terminal **out,
                          struct err *e);

/* By the object's "terminalId". NULL if there is none. */
struct wrap_terminal *wrap_terminals_find(struct wrap_terminals *terminals, const json_t *object);

/* Takes note of which of them a tool call from the agent shows, so that it can be kept current. */
void wrap_terminals_follow(struct wrap_terminals *terminals, const json_t *params, json_t *call);

/* For when its program's descriptor is readable. */
void wrap_terminal_receive(struct wrap_terminal *terminal);

void wrap_terminal_kill(struct wrap_terminal *terminal);

/* Ends it at once, if it still runs. */
void wrap_terminal_release(struct wrap_terminal *terminal);

/* The results of terminal/output and, once it has ended, of terminal/wait_for_exit. */
json_t *wrap_terminal_output(const struct wrap_terminal *terminal);
json_t *wrap_terminal_exit(const struct wrap_terminal *terminal);

/* Adds the end of its output, and how it ended, for a person. */
void wrap_terminal_show(const struct wrap_terminal *terminal, struct buf *out);
