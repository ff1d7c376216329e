/*
 * errand.h - one piece of a talk, on a thread of its own, so that the keys stay live.
 *
 * Between errands the talk belongs to whoever starts them.
 */
#pragma once

#include "front/tui/talk.h"

enum errand_kind {
    ERRAND_OPEN,
    ERRAND_TAKE,
    ERRAND_CLOSE,
};

struct errand {
    struct talk *talk;
    int stop_fds[2];
    int done_fd; /* readable once it can be joined */

    bool is_running;
    enum errand_kind kind;
    char *text;
    bool has_failed;
    pthread_t thread;
};

/* Also gives the talk its token. It needs dropping either way. */
int errand_init(struct errand *errand, struct talk *talk, struct err *e);
void errand_drop(struct errand *errand);

/* Takes `text`. */
int errand_start(struct errand *errand, enum errand_kind kind, char *text, struct err *e);

/* Fires the token. A program that has the terminal is sent that signal. */
void errand_stop(const struct errand *errand, int signal_number);

/* Also resets the token. */
void errand_join(struct errand *errand);
