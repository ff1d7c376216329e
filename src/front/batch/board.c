#include "front/batch/board.h"

#include <inttypes.h>

#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"

#define TEXT_MAX 1536
#define SAID_MAX 100
#define PLAIN_EVERY_MS 10000
#define BAR_CELLS_MIN 8
#define BAR_CELLS_MAX 30
#define WORDS_COLUMNS 66 /* kept free, so that the bar does not change length with each figure */

void board_drop(struct board *board) {
    strv_drop(&board->said);
}

static void add_duration(struct buf *out, int64_t ms) {
    int64_t seconds = (ms + 999) / 1000;

    if (seconds < 60) {
        buf_printf(out, "%" PRId64 "s", seconds);
    } else if (seconds < 3600) {
        buf_printf(out, "%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
    } else {
        buf_printf(out, "%" PRId64 "h%02" PRId64 "m", seconds / 3600, seconds / 60 % 60);
    }
}

static void add_tokens(struct buf *out, uint64_t tokens) {
    if (tokens < 10000) {
        buf_printf(out, "%" PRIu64 " tokens", tokens);
    } else if (tokens < 999500) {
        buf_printf(out, "%.0fk tokens", (double)tokens / 1e3);
    } else {
        buf_printf(out, "%.1fM tokens", (double)tokens / 1e6);
    }
}

/* Each task is taken to last as long as the mean so far. Negative while there is no mean. */
static int64_t estimate_ms(const struct score *score, int64_t now_ms) {
    size_t ended = score->done + score->failed, left = score->total - ended;

    if (ended == score->earlier || left == 0) {
        return -1;
    }
    int64_t mean_ms = score->busy_ms / (int64_t)(ended - score->earlier);
    int64_t spent_ms = (int64_t)score->running * now_ms - score->starts_ms;
    int64_t running_ms = MAX((int64_t)score->running * mean_ms - spent_ms, 0);
    int64_t work_ms = running_ms + (int64_t)(left - score->running) * mean_ms;
    return MAX(work_ms / (int64_t)MIN(score->jobs, left), 1);
}

static void add_totals(struct buf *out, const struct score *score) {
    size_t waiting = score->total - score->done - score->failed - score->running;

    buf_printf(out, "%zu done, %zu running, %zu failed, ", score->done, score->running,
               score->failed);
    if (waiting > 0) {
        buf_printf(out, "%zu waiting, ", waiting);
    }
    add_tokens(out, score->tokens);
}

void score_describe(const struct score *score, int64_t now_ms, struct buf *out) {
    int64_t left_ms = estimate_ms(score, now_ms);

    add_totals(out, score);
    if (left_ms >= 0) {
        buf_add_text(out, ", ");
        add_duration(out, left_ms);
        buf_add_text(out, " left");
    }
}

/* From here on, static functions are for the holder of the lock. */

static void describe(const struct board *board, struct buf *out) {
    if (board->pause_ms > 0) {
        buf_add_text(out, "rate limit, ");
        add_duration(out, board->pause_ms);
        buf_add_text(out, ": ");
        add_totals(out, &board->score); /* 80 columns have no room for the time left too */
    } else {
        score_describe(&board->score, clock_now_ms(), out);
    }
}

/* The bar takes what room the words leave. */
static void draw(struct board *board) {
    SCOPED(buf) struct buf words = BUF_INIT(TEXT_MAX);
    SCOPED(buf) struct buf line = BUF_INIT(TEXT_MAX);
    const struct score *score = &board->score;

    if (!board->console.is_terminal || score->total == 0) {
        return;
    }
    describe(board, &words);
    size_t width = console_width(&board->console);
    size_t cells =
        MIN(width - MIN(width, MAX(words.len, WORDS_COLUMNS) + strlen("[]  ")), BAR_CELLS_MAX);
    if (cells >= BAR_CELLS_MIN) {
        size_t filled = cells * (score->done + score->failed) / score->total;
        buf_add_char(&line, '[');
        for (size_t i = 0; i < cells; i++) {
            buf_add_char(&line, i < filled ? '#' : '-');
        }
        buf_add_text(&line, "] ");
    }
    buf_add(&line, buf_span(&words));
    console_status(&board->console, buf_text(&line));
}

/* A newline in an id or an error could pose as another task's line. */
static void tell(struct board *board, enum style style, const char *id, const char *text) {
    SCOPED(mem) char *line = xasprintf("%s: %s", id ? id : "hutch", text);

    for (char *c = line; (c = strpbrk(c, "\n\t"));) {
        *c = ' ';
    }
    console_line(&board->console, style, "%.*s", SPAN_ARG(utf8_head(span_of(line), TEXT_MAX)));
    draw(board);
}

static bool is_news(struct board *board, const char *text) {
    bool is_new = board->said.count < SAID_MAX && !strv_has(&board->said, text);

    if (is_new) {
        strv_add(&board->said, text);
    }
    return is_new;
}

void board_say(struct board *board, enum style style, const char *id, const char *format, ...) {
    char text[TEXT_MAX + 4];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    pthread_mutex_lock(&board->lock);
    tell(board, style, id, text);
    pthread_mutex_unlock(&board->lock);
}

static void hear_notice(struct board *board, const char *id, bool has_started,
                        const struct notice *notice) {
    bool is_for_all =
        notice->kind == NOTICE_PROGRESS || (notice->kind == NOTICE_INFO && !has_started);

    if (is_for_all && is_news(board, notice->text)) {
        tell(board, STYLE_DIM, NULL, notice->text);
    } else if (!is_for_all && board->console.verbose && notice->kind != NOTICE_PROGRESS_END) {
        tell(board, STYLE_DIM, id, notice->text);
    }
}

static void hear_mishap(struct board *board, const struct event *event) {
    if (is_news(board, RECORD_TARGET(event->record))) {
        board->refusals.hindrance = event->hindrance;
        refusals_tell(&board->refusals, &board->console, event->record);
        draw(board);
    }
}

void board_hear(struct board *board, const char *id, bool has_started, const struct event *event) {
    if (event->type == EVENT_TEXT || event->type == EVENT_REASONING ||
        event->type == EVENT_TOOL_OUTPUT) {
        return;
    }
    pthread_mutex_lock(&board->lock);
    if (event->type == EVENT_NOTICE) {
        hear_notice(board, id, has_started, event->notice);
    } else if (event->type == EVENT_MISHAP) {
        hear_mishap(board, event);
    } else if (event->type == EVENT_USAGE || event->type == EVENT_COMPACTION) {
        board->score.tokens += event->usage->request_tokens + event->usage->response_tokens;
    } else if (event->type == EVENT_RETRY && board->console.verbose) {
        SCOPED(mem) char *why = xmemdup(event->text.ptr, event->text.len);
        tell(board, STYLE_DIM, id, why);
    }
    pthread_mutex_unlock(&board->lock);
}

void board_start(struct board *board, struct score score) {
    pthread_mutex_lock(&board->lock);
    board->score = score;
    board->began_ms = board->told_at_ms = clock_now_ms();
    pthread_mutex_unlock(&board->lock);
}

int64_t board_begin_task(struct board *board) {
    pthread_mutex_lock(&board->lock);
    int64_t now_ms = clock_now_ms();
    board->score.running++;
    board->score.starts_ms += now_ms;
    pthread_mutex_unlock(&board->lock);
    return now_ms;
}

static void count_outcome(struct board *board, const char *id, int64_t took_ms,
                          const struct outcome *outcome) {
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);
    struct score *score = &board->score;
    bool is_done = outcome->status == STATUS_DONE;

    score->done += is_done;
    score->failed += !is_done;
    score->busy_ms += took_ms;
    SCOPED(mem)
    char *lead = xasprintf("[%zu/%zu] %s", score->done + score->failed, score->total, id);
    buf_printf(&text, "%s in ", status_name(outcome->status));
    add_duration(&text, took_ms);
    buf_add_text(&text, ", ");
    add_tokens(&text, outcome->usage.request_tokens + outcome->usage.response_tokens);
    if (!is_done) {
        buf_printf(&text, ": %s", outcome->error.msg);
    }
    tell(board, is_done ? STYLE_PLAIN : STYLE_ERROR, lead, buf_text(&text));
}

void board_end_task(struct board *board, const char *id, int64_t began_ms,
                    const struct outcome *outcome, bool is_retryable) {
    pthread_mutex_lock(&board->lock);
    board->score.running--;
    board->score.starts_ms -= began_ms;
    if (outcome) {
        board->score.retryable += is_retryable;
        count_outcome(board, id, clock_now_ms() - began_ms, outcome);
    }
    pthread_mutex_unlock(&board->lock);
}

int board_print(struct board *board, struct span line) {
    if (!board->console.shared) {
        return fd_write_all(STDOUT_FILENO, line);
    }
    pthread_mutex_lock(&board->lock);
    console_end_line(&board->console, STDOUT_FILENO);
    int r = fd_write_all(STDOUT_FILENO, line);
    pthread_mutex_unlock(&board->lock);
    return r;
}

void board_tick(struct board *board, int64_t pause_ms) {
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);
    int64_t now_ms = clock_now_ms();

    pthread_mutex_lock(&board->lock);
    bool has_paused = pause_ms > 0 && board->pause_ms == 0;
    board->pause_ms = pause_ms;
    if (!board->console.is_terminal &&
        (has_paused || now_ms >= board->told_at_ms + PLAIN_EVERY_MS)) {
        board->told_at_ms = now_ms;
        describe(board, &text);
        tell(board, STYLE_DIM, NULL, buf_text(&text));
    }
    draw(board);
    pthread_mutex_unlock(&board->lock);
}

struct score board_finish(struct board *board) {
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);

    pthread_mutex_lock(&board->lock);
    struct score score = board->score;
    size_t left = score.total - score.done - score.failed;
    buf_printf(&text, "%zu done, %zu failed, ", score.done, score.failed);
    if (left > 0) {
        buf_printf(&text, "%zu not finished, ", left);
    }
    add_tokens(&text, score.tokens);
    buf_add_text(&text, ", in ");
    add_duration(&text, clock_now_ms() - board->began_ms);
    board->score = (struct score){0};
    tell(board, STYLE_BOLD, NULL, buf_text(&text));
    pthread_mutex_unlock(&board->lock);
    return score;
}
