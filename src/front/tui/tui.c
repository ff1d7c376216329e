#include "front/tui/tui.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/signals.h"
#include "core/fd.h"
#include "core/mem.h"
#include "front/tui/completion.h"
#include "front/tui/errand.h"
#include "front/tui/recall.h"

#define FRAME_MS 16
#define ESCAPE_MS 25 /* that the rest of a sequence may take */
#define FAREWELL "/exit"
#define CLEAR_SCREEN "\033[H\033[2J"

/* Its thread is seated at the desk except while it waits. */
struct tui {
    struct desk desk;
    struct talk talk;
    struct errand errand;
    struct keys *keys;
    struct recall recall;
    int64_t read_at_ms, painted_at_ms;
    bool has_cleared;  /* the latest key was Ctrl-C at the prompt */
    bool is_closed;    /* the last errand has ended */
    int signal_number; /* that ends it, or 0 */
};

/* What was queued counted on this turn. What is sent from now on does not, so it need not wait for
 * the turn's last snapshot. */
static void stop_errand(struct tui *tui, int signal_number) {
    if (tui->errand.is_running) {
        errand_stop(&tui->errand, signal_number);
        outbox_take_back(&tui->desk.outbox);
        tui->desk.is_stopping = true;
    }
}

static void end_by(struct tui *tui, int signal_number) {
    bool is_closing = tui->errand.is_running && tui->errand.kind == ERRAND_CLOSE;

    if (!is_closing || signal_number != SIGHUP) {
        stop_errand(tui, SIGHUP);
    }
    tui->desk.terminal.is_ending = true;
    tui->signal_number = tui->signal_number ? tui->signal_number : signal_number;
}

static void submit(struct tui *tui) {
    if (!outbox_submit(&tui->desk.outbox)) {
        tui->desk.hint = "Too much is waiting; send this when the turn has ended";
    }
}

static void clear_screen(struct desk *desk) {
    desk_clear(desk);
    terminal_write(&desk->terminal, span_of(CLEAR_SCREEN));
}

/* A key that neither the editor nor a dialog has a use for. */
static void command(struct tui *tui, const struct key *key, bool follows_clearing) {
    struct desk *desk = &tui->desk;
    bool is_busy = tui->errand.is_running, is_interrupt = key_is_ctrl(key, 'c');

    if (is_busy && (is_interrupt || key->kind == KEY_ESCAPE)) {
        stop_errand(tui, SIGINT);
    } else if (is_interrupt && !follows_clearing) {
        editor_set(desk->outbox.editor, span_of(""));
        desk->hint = "Ctrl-C again leaves";
        tui->has_cleared = true;
    } else if (is_interrupt || (key_is_ctrl(key, 'd') && !desk->is_dialog_live)) {
        strv_add(&desk->outbox.queue, FAREWELL);
    } else if (key_is_ctrl(key, 'l')) {
        clear_screen(desk);
    } else if (key_is_ctrl(key, 'z')) {
        kill(0, SIGTSTP); /* the whole job, as the terminal would */
    }
}

/* Returns whether the key was used. */
static bool press_in_dialog(struct desk *desk, const struct key *key) {
    enum dialog_outcome outcome = dialog_press(desk->dialog, key);

    if (outcome == DIALOG_ANSWERED || outcome == DIALOG_DISMISSED) {
        desk_end_dialog(desk, outcome);
    } else if (outcome == DIALOG_STRAY) {
        SCOPED(mem) char *text = editor_take(desk->dialog->line);
        outbox_append(&desk->outbox, span_of(text));
        desk->hint = "That is no answer, so it was kept for your next message";
    }
    return outcome != DIALOG_UNUSED;
}

static bool press_in_outbox(struct tui *tui, const struct key *key) {
    struct desk *desk = &tui->desk;

    desk->typed_at_ms = clock_now_ms();
    if (key->kind == KEY_UP && desk->outbox.queue.count > 0 &&
        editor_is_empty(desk->outbox.editor)) {
        outbox_take_back(&desk->outbox);
        return true;
    }
    enum editor_outcome outcome = editor_press(desk->outbox.editor, key);
    if (outcome == EDITOR_SUBMITTED) {
        submit(tui);
    } else if (outcome == EDITOR_FULL) {
        desk->hint = "That would pass 4 MiB, and was left out. Mention a file instead: @PATH";
    }
    return outcome != EDITOR_UNUSED;
}

static void press(struct tui *tui, const struct key *key) {
    struct desk *desk = &tui->desk;
    bool follows_clearing = tui->has_cleared;

    tui->has_cleared = false;
    desk->hint = NULL;
    desk->is_stale = true;
    if (!(desk->is_dialog_live ? press_in_dialog(desk, key) : press_in_outbox(tui, key))) {
        command(tui, key, follows_clearing);
    }
}

static void read_keys(struct tui *tui) {
    char bytes[16 * KIB];
    ssize_t got = terminal_read(&tui->desk.terminal, bytes, sizeof bytes);

    if (got > 0) {
        keys_feed(tui->keys, (struct span){bytes, (size_t)got});
        tui->read_at_ms = clock_now_ms();
    } else if (got == 0 || (errno != EINTR && errno != EAGAIN)) {
        terminal_release(&tui->desk.terminal);
        end_by(tui, SIGHUP);
    }
}

static void start_errand(struct tui *tui, enum errand_kind kind, char *text) {
    struct outcome *outcome = &tui->talk.outcome;
    struct err e;

    tui->desk.is_stale = true;
    if (errand_start(&tui->errand, kind, text, &e) == 0) {
        tui->desk.busy_since_ms = clock_now_ms();
    } else {
        *outcome = (struct outcome){STATUS_SANDBOX_ERROR, e};
        pthread_mutex_unlock(&tui->desk.seat);
        talk_close(&tui->talk);
        pthread_mutex_lock(&tui->desk.seat);
        tui->is_closed = true;
    }
}

static bool is_farewell(const char *text) {
    return strcmp(text, "exit") == 0 || strcmp(text, "quit") == 0 || strcmp(text, FAREWELL) == 0;
}

static void start_next(struct tui *tui) {
    struct talk *talk = &tui->talk;

    if (tui->errand.is_running || tui->is_closed) {
        return;
    }
    if (tui->signal_number && talk->outcome.status == STATUS_DONE) {
        talk->outcome.status = STATUS_INTERRUPTED;
        err_set(&talk->outcome.error, CANCEL_INTERRUPTED, "interrupted");
    }
    if (tui->signal_number || talk->is_over) {
        start_errand(tui, ERRAND_CLOSE, NULL);
    } else if (tui->desk.outbox.queue.count > 0) {
        char *text = outbox_next(&tui->desk.outbox);
        talk->is_over = is_farewell(text);
        if (!talk->is_over) {
            snprintf(tui->recall.conversation, sizeof tui->recall.conversation, "%s",
                     talk->session.id);
            recall_add(&tui->recall, text);
        }
        start_errand(tui, talk->is_over ? ERRAND_CLOSE : ERRAND_TAKE, text);
    }
}

/* What was queued counted on a turn that went well. */
static void finish_errand(struct tui *tui) {
    struct errand *errand = &tui->errand;
    struct desk *desk = &tui->desk;

    errand_join(errand);
    if (errand->has_failed && !desk->is_stopping) {
        outbox_take_back(&desk->outbox);
    }
    if (errand->kind == ERRAND_OPEN && !tui->talk.is_over) {
        tui->recall = recall_open(tui->talk.settings, tui->talk.session.project.path);
    }
    tui->is_closed = errand->kind == ERRAND_CLOSE;
    desk->busy_since_ms = 0;
    desk->is_stopping = desk->has_stopped = false;
    desk->is_stale = true;
}

/* The shell has written beneath what was drawn, so that is forgotten. */
static void retake_terminal(struct tui *tui) {
    canvas_drop(&tui->desk.canvas);
    if (!terminal_take(&tui->desk.terminal)) {
        int number = signals_take(tui->desk.terminal.endings_fd);
        end_by(tui, number ? number : SIGHUP);
    }
}

static void heed_signals(struct tui *tui) {
    struct desk *desk = &tui->desk;
    struct terminal *terminal = &desk->terminal;
    int ending = signals_take(terminal->endings_fd);

    if (ending == SIGINT && tui->errand.is_running) {
        stop_errand(tui, SIGINT);
    } else if (ending) {
        end_by(tui, ending);
    }
    if (!terminal->is_taken) {
        return;
    }
    if (signals_take(terminal->stop_fd)) {
        desk_clear(desk);
        terminal_suspend(terminal);
        retake_terminal(tui);
    } else if (signals_take(terminal->continue_fd) && terminal_was_seized(terminal)) {
        retake_terminal(tui);
    }
    signals_take(terminal->resize_fd);
    desk->is_stale = true;
}

static int64_t next_paint_ms(const struct tui *tui) {
    return !tui->desk.terminal.is_taken ? CLOCK_NEVER
           : tui->desk.is_stale         ? tui->painted_at_ms + FRAME_MS
                                        : desk_next_tick_ms(&tui->desk);
}

static void press_keys(struct tui *tui, bool is_overdue) {
    struct key key;

    while (keys_next(tui->keys, is_overdue, &key)) {
        press(tui, &key);
        start_next(tui);
    }
}

/* Those from POLLED_KEYS on are heeded only while the terminal is ours. */
enum polled {
    POLLED_DONE,
    POLLED_WAKE,
    POLLED_ENDING,
    POLLED_KEYS,
    POLLED_RESIZE,
    POLLED_STOP,
    POLLED_CONTINUE,
    POLLED_COUNT,
};

/* Returns a bit for each that is ready. */
static unsigned await(struct tui *tui, int64_t deadline_ms) {
    const struct terminal *terminal = &tui->desk.terminal;
    const int fds[POLLED_COUNT] = {tui->errand.done_fd,  tui->desk.wake_fd,   terminal->endings_fd,
                                   STDIN_FILENO,         terminal->resize_fd, terminal->stop_fd,
                                   terminal->continue_fd};
    size_t count = terminal->is_taken ? POLLED_COUNT : POLLED_KEYS;
    struct pollfd polled[POLLED_COUNT];
    unsigned ready = 0;

    for (size_t i = 0; i < count; i++) {
        polled[i] = (struct pollfd){fds[i], POLLIN, 0};
    }
    pthread_mutex_unlock(&tui->desk.seat);
    cancel_poll(NULL, polled, count, deadline_ms, &(struct err){0});
    pthread_mutex_lock(&tui->desk.seat);
    for (size_t i = 0; i < count; i++) {
        ready |= polled[i].revents ? 1U << i : 0;
    }
    return ready;
}

static void take_one_step(struct tui *tui) {
    struct desk *desk = &tui->desk;
    int64_t paint_ms = next_paint_ms(tui);
    int64_t escape_ms = keys_are_undecided(tui->keys) ? tui->read_at_ms + ESCAPE_MS : CLOCK_NEVER;
    unsigned ready = await(tui, MIN(paint_ms, escape_ms));

    if (ready & 1U << POLLED_WAKE) {
        eventfd_read(desk->wake_fd, &(eventfd_t){0});
    }
    if (ready & 1U << POLLED_DONE) {
        finish_errand(tui);
    }
    if (ready & 1U << POLLED_ENDING || ready >= 1U << POLLED_RESIZE) {
        heed_signals(tui);
    } else if (ready & 1U << POLLED_KEYS && desk->terminal.is_taken) {
        read_keys(tui);
        press_keys(tui, false);
    } else if (clock_now_ms() >= escape_ms) {
        press_keys(tui, true);
    }
    start_next(tui);
    if (!tui->is_closed && desk->terminal.is_taken &&
        clock_now_ms() >= MIN(paint_ms, next_paint_ms(tui))) {
        desk_paint(desk);
        tui->painted_at_ms = clock_now_ms();
        if (!keys_are_undecided(tui->keys) && editor_complete(desk->outbox.editor)) {
            desk->is_stale = true;
        }
    }
}

/* It is in no history, so the scrollback is the only place left for it. */
static void show_unsent(struct desk *desk) {
    outbox_take_back(&desk->outbox);
    struct span text = span_trim(editor_text(desk->outbox.editor));

    if (text.len > 0 && !span_starts(text, FAREWELL)) {
        struct rows *rows = story_begin_block(&desk->story);
        rows_add(rows, INK_DIM, span_of("Not sent: "));
        rows_add_wrapped(rows, INK_PLAIN, text, 0);
    }
}

static void tui_drop(struct tui *tui) {
    desk_drop(&tui->desk);
    errand_drop(&tui->errand);
    keys_drop(&tui->keys);
    recall_drop(&tui->recall);
}

int tui_run(const struct settings *settings) {
    SCOPED(tui) struct tui tui = {.talk = {&tui.desk, settings}, .keys = keys_new()};
    struct err e;

    int prepared = errand_init(&tui.errand, &tui.talk, &e);
    if (desk_init(&tui.desk, settings->verbose, &e) < 0 || prepared < 0) {
        struct console console = console_open(false);
        console_error(&console, e.msg);
        return status_exit_code(STATUS_USAGE_ERROR, 0);
    }
    tui.desk.outbox.editor = editor_new(&tui.recall.prompts, completion_at(&tui.desk));
    pthread_mutex_lock(&tui.desk.seat);
    start_errand(&tui, ERRAND_OPEN, NULL);
    while (!tui.is_closed) {
        take_one_step(&tui);
    }
    show_unsent(&tui.desk);
    pthread_mutex_unlock(&tui.desk.seat);
    return status_exit_code(tui.talk.outcome.status,
                            tui.signal_number ? tui.signal_number : SIGINT);
}
