#include "front/tui/desk.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"

#define SPIN_MS 100
#define BACKLOG_BYTES (64 * KIB)

/* How long the keys must rest before a question gets them: at any time, and amid a message. */
#define REST_MS 250
#define REST_AMID_TEXT_MS 1000

/* The rows that the editor leaves to the spinner, the queue, the status and the gaps. */
#define FURNITURE_ROWS 8

int desk_init(struct desk *desk, bool verbose, struct err *e) {
    *desk = (struct desk){
        .seat = PTHREAD_MUTEX_INITIALIZER,
        .asking = PTHREAD_MUTEX_INITIALIZER,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .answer_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .terminal = terminal_open(),
        .story = {.verbose = verbose, .activity = "Starting"},
    };
    desk->story.finished = rows_new(desk->terminal.columns, desk->terminal.has_colours);
    desk->story.finished.keeps_tabs = true;
    if (desk->wake_fd < 0 || desk->answer_fd < 0 || !terminal_take(&desk->terminal)) {
        return err_sys(e, "take the terminal");
    }
    return 0;
}

void desk_drop(struct desk *desk) {
    desk_clear(desk);
    terminal_drop(&desk->terminal);
    canvas_drop(&desk->canvas);
    story_drop(&desk->story);
    outbox_drop(&desk->outbox);
    free(desk->model);
    free(desk->socket_path);
    fd_drop(&desk->wake_fd);
    fd_drop(&desk->answer_fd);
}

struct desk *desk_sit(struct desk *desk) {
    pthread_mutex_lock(&desk->seat);
    return desk;
}

/* Whoever makes rows faster than they are drawn writes them, and so goes at the terminal's pace. */
void seat_drop(struct desk **desk) {
    if ((*desk)->story.finished.bytes.len > BACKLOG_BYTES) {
        desk_clear(*desk);
    }
    if (!(*desk)->is_stale) {
        (*desk)->is_stale = true;
        eventfd_write((*desk)->wake_fd, 1);
    }
    pthread_mutex_unlock(&(*desk)->seat);
}

static void begin_dialog(struct desk *shared, struct dialog *dialog) {
    SCOPED(seat) struct desk *desk = desk_sit(shared);

    eventfd_read(desk->answer_fd, &(eventfd_t){0});
    desk->dialog = dialog;
    desk->is_dialog_live = dialog->kind == DIALOG_FIELD; /* it follows from an answer */
    desk->typed_at_ms = clock_now_ms();
}

void desk_end_dialog(struct desk *desk, enum dialog_outcome outcome) {
    if (outcome != DIALOG_ANSWERED && desk->dialog->kind == DIALOG_CHOICE) {
        outbox_append(&desk->outbox, editor_text(desk->dialog->line));
    }
    desk->dialog = NULL;
    desk->is_dialog_live = false;
    desk->outcome = outcome;
    eventfd_write(desk->answer_fd, 1);
}

int desk_ask(struct desk *shared, struct dialog *dialog, const struct cancel *cancel,
             struct err *e) {
    pthread_mutex_lock(&shared->asking);
    begin_dialog(shared, dialog);
    int r = cancel_poll(cancel, &(struct pollfd){shared->answer_fd, POLLIN, 0}, 1, CLOCK_NEVER, e);

    SCOPED(seat) struct desk *desk = desk_sit(shared);
    if (desk->dialog) {
        desk_end_dialog(desk, DIALOG_DISMISSED);
    }
    pthread_mutex_unlock(&shared->asking);
    return r < 0 ? r : (int)desk->outcome;
}

const char *desk_count(char out[24], uint64_t count) {
    if (count < 1000) {
        snprintf(out, 24, "%" PRIu64, count);
    } else {
        bool is_vast = count >= 999950;
        snprintf(out, 24, "%.1f%c", (double)count / (is_vast ? 1e6 : 1e3), is_vast ? 'M' : 'k');
    }
    return out;
}

const char *desk_duration(char out[24], int64_t ms) {
    int seconds = (int)(ms / 1000);

    if (seconds < 10) {
        snprintf(out, 24, "%d.%ds", seconds, (int)(ms % 1000 / 100));
    } else if (seconds < 60) {
        snprintf(out, 24, "%ds", seconds);
    } else {
        snprintf(out, 24, "%dm %02ds", seconds / 60, seconds % 60);
    }
    return out;
}

void desk_describe_window(const struct desk *desk, struct buf *out) {
    struct window_use use = desk->window;

    if (use.window_tokens > 0) {
        buf_printf(out, "%" PRIu64 "%% of context",
                   (100 * use.used_tokens + use.window_tokens - 1) / use.window_tokens);
    } else {
        buf_printf(out, "%s tokens of context", DESK_COUNT(use.used_tokens));
    }
}

static int64_t dialog_due_ms(const struct desk *desk) {
    return desk->typed_at_ms + (editor_is_empty(desk->outbox.editor) ? REST_MS : REST_AMID_TEXT_MS);
}

int64_t desk_next_tick_ms(const struct desk *desk) {
    if (desk->dialog) {
        return desk->is_dialog_live ? CLOCK_NEVER : dialog_due_ms(desk);
    }
    return desk->busy_since_ms ? (clock_now_ms() / SPIN_MS + 1) * SPIN_MS : CLOCK_NEVER;
}

static const char *spinner_glyph(void) {
    static const char *const glyphs[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};

    return glyphs[(uint64_t)(clock_now_ms() / SPIN_MS) % COUNT(glyphs)];
}

static void draw_spinner(const struct desk *desk, struct rows *passing) {
    bool holds_question = desk->dialog && !editor_is_empty(desk->outbox.editor);
    const char *activity = desk->has_stopped   ? "Stopped; noting what has changed"
                           : desk->is_stopping ? "Stopping"
                           : holds_question    ? "A question waits for a pause in your typing"
                                               : desk->story.activity;
    SCOPED(mem)
    char *rest = xasprintf(" %s%s", DESK_DURATION(clock_now_ms() - desk->busy_since_ms),
                           desk->has_stopped ? "" : " · Esc stops");

    rows_printf(passing, INK_ACCENT, "%s ", spinner_glyph());
    rows_add_fitted(passing, INK_PLAIN, span_of(activity));
    rows_add_fitted(passing, INK_DIM, span_of(rest));
    rows_end(passing);
}

/* There is a rule beneath the editor and none above: on a resize, a row that wraps between the
 * caret and the finished rows is one more that a terminal may count differently. */
static void draw_status(const struct desk *desk, struct rows *passing) {
    SCOPED(buf) struct buf text = ROWS_BUF_INIT;
    SCOPED(buf) struct buf spelled = ROWS_BUF_INIT;

    if (desk->hint) {
        buf_add_text(&text, desk->hint);
    } else if (desk->dialog && desk->is_dialog_live) {
        buf_add_text(&text, desk->dialog->kind == DIALOG_CHOICE ? "Esc stops the turn"
                                                                : "Enter accepts · Esc goes back");
    } else if (desk->model) {
        buf_printf(&text, "%s · ", desk->model);
        desk_describe_window(desk, &text);
    }
    size_t width = rows_spell(&spelled, buf_span(&text), 0);
    while (rows_room(passing) > width + (width > 0)) {
        rows_add(passing, INK_DIM, span_of("─"));
    }
    rows_pad(passing, passing->width + (rows_room(passing) > width));
    rows_add_fitted(passing, desk->hint ? INK_WARNING : INK_DIM, buf_span(&spelled));
    rows_end(passing);
}

static struct caret draw_input(struct desk *desk, struct rows *passing) {
    size_t room = MAX(desk->terminal.rows, FURNITURE_ROWS + 1) - FURNITURE_ROWS;

    if (desk->is_dialog_live) {
        return dialog_draw(desk->dialog, room, passing);
    }
    if (desk->busy_since_ms) {
        draw_spinner(desk, passing);
        outbox_draw_queue(&desk->outbox, passing);
        rows_end(passing);
    }
    return editor_draw(desk->outbox.editor, STORY_PROMPT_MARK,
                       desk->busy_since_ms ? "" : "Ask anything · / commands · @ files · ! shell",
                       room, passing);
}

static void send_frame(struct desk *desk, const struct rows *passing, struct caret caret) {
    struct terminal *terminal = &desk->terminal;
    SCOPED(buf) struct buf bytes = ROWS_BUF_INIT;

    if (terminal->is_taken) {
        canvas_paint(&desk->canvas,
                     &(struct frame_plan){&desk->story.finished, passing, caret, terminal->rows,
                                          terminal->reflows},
                     &bytes);
        terminal_write(terminal, buf_span(&bytes));
    }
    rows_drop(&desk->story.finished);
}

static struct rows begin_frame(struct desk *desk) {
    terminal_measure(&desk->terminal);
    desk->story.finished.columns = desk->terminal.columns;
    return rows_new(desk->terminal.columns, desk->terminal.has_colours);
}

/* Keys that wait were pressed before the dialog could be seen, as are those that come while the
 * terminal takes no output. */
static void give_dialog_the_keys(struct desk *desk) {
    struct pollfd ends[] = {{STDIN_FILENO, POLLIN, 0}, {desk->terminal.output_fd, POLLOUT, 0}};

    poll(ends, COUNT(ends), 0);
    desk->is_dialog_live = !ends[0].revents && ends[1].revents;
    desk->typed_at_ms = clock_now_ms();
}

void desk_paint(struct desk *desk) {
    SCOPED(rows) struct rows passing = begin_frame(desk);

    if (desk->dialog && !desk->is_dialog_live && clock_now_ms() >= dialog_due_ms(desk)) {
        give_dialog_the_keys(desk);
    }
    story_draw(&desk->story, &passing);
    rows_end(&passing);
    struct caret caret = draw_input(desk, &passing);
    draw_status(desk, &passing);
    send_frame(desk, &passing, caret);
    desk->is_stale = false;
}

void desk_clear(struct desk *desk) {
    SCOPED(rows) struct rows none = begin_frame(desk);

    send_frame(desk, &none, (struct caret){0});
}
