/*
 * desk.h - all that is on the screen, and the terminal beneath it.
 *
 * Two sides work here: the thread that reads the keys, and those of the conversation. Whoever sits
 * at the desk has it alone, and leaves it before waiting for anything but the terminal.
 */
#pragma once

#include <pthread.h>

#include "front/tui/canvas.h"
#include "front/tui/dialog.h"
#include "front/tui/outbox.h"
#include "front/tui/story.h"
#include "front/tui/terminal.h"
#include "session/steering.h"

struct desk {
    pthread_mutex_t seat, asking;
    int wake_fd;   /* readable when another thread has changed something */
    int answer_fd; /* readable when the dialog is over */
    struct terminal terminal;
    struct canvas canvas;
    bool is_stale; /* the screen lacks a change */

    struct story story;
    struct outbox outbox;
    const char *hint; /* shown until the next key, or NULL */
    char *model;      /* NULL until it is known */
    struct window_use window;
    char *socket_path; /* of the sandbox; NULL until there is one */

    int64_t busy_since_ms; /* 0 between turns */
    bool is_stopping;
    bool has_stopped; /* its call has ended, and only the snapshot is left */

    struct dialog *dialog; /* or NULL */
    enum dialog_outcome outcome;
    int64_t typed_at_ms; /* the latest key that went to the outbox, or the dialog's start */
    bool is_dialog_live; /* it has been shown, and has the keys */
};

/* The outbox's editor is the caller's to set. */
int desk_init(struct desk *desk, bool verbose, struct err *e);

/* Leaves only the finished rows on the screen. */
void desk_drop(struct desk *desk);

/* For the conversation's side: SCOPED(seat) struct desk *desk = desk_sit(...). Getting up has the
 * changes drawn soon. */
struct desk *desk_sit(struct desk *desk);
void seat_drop(struct desk **desk);

/* For the conversation's side, which must not be seated. Shows the dialog, and waits until it is
 * DIALOG_ANSWERED or DIALOG_DISMISSED. Fails only if cancelled. */
int desk_ask(struct desk *shared, struct dialog *dialog, const struct cancel *cancel,
             struct err *e);

/* The rest is for whoever is seated. */

/* Takes the dialog away. What was typed into a choice that is left unanswered joins the outbox. */
void desk_end_dialog(struct desk *desk, enum dialog_outcome outcome);

void desk_paint(struct desk *desk);

/* Writes the finished rows, and takes the passing ones off the screen. */
void desk_clear(struct desk *desk);

/* When the screen changes with time alone; CLOCK_NEVER if it does not. */
int64_t desk_next_tick_ms(const struct desk *desk);

/* Adds "12% of context", or the count of tokens where the window is unknown. */
void desk_describe_window(const struct desk *desk, struct buf *out);

/* "950", "18.2k". Lives until the end of the enclosing block. */
#define DESK_COUNT(count) desk_count((char[24]){0}, (count))
const char *desk_count(char out[24], uint64_t count);

/* "0.4s", "12s", "2m 05s". The same. */
#define DESK_DURATION(ms) desk_duration((char[24]){0}, (ms))
const char *desk_duration(char out[24], int64_t ms);
