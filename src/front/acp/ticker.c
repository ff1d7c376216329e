#include "front/acp/ticker.h"

#include "base/text.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "front/acp/bell.h"

#define PAUSE_MS 100
#define SHOWN_BYTES (8 * KIB)

struct ticker {
    const struct link *link;
    char *call_id;
    pthread_t thread;
    bool has_thread;

    struct bell bell; /* guards the rest */
    struct buf tail;
    bool is_stale, is_over;
};

static json_t *render(const struct ticker *ticker) {
    SCOPED(buf) struct buf plain = BUF_INIT(4 * SHOWN_BYTES);

    text_add_plain(&plain, buf_span(&ticker->tail));
    return json_pack("{s:s, s:[o]}", "toolCallId", ticker->call_id, "content",
                     link_verbatim(buf_span(&plain)));
}

static void *tick(void *context) {
    struct ticker *ticker = context;
    int64_t due_ms = 0;

    bell_lock(&ticker->bell);
    while (!ticker->is_over) {
        if (!ticker->is_stale || clock_now_ms() < due_ms) {
            bell_wait(&ticker->bell, ticker->is_stale ? due_ms : CLOCK_NEVER);
            continue;
        }
        json_t *update = render(ticker);
        ticker->is_stale = false;
        bell_unlock(&ticker->bell);
        link_update(ticker->link, "tool_call_update", update);
        due_ms = clock_deadline_ms(PAUSE_MS);
        bell_lock(&ticker->bell);
    }
    bell_unlock(&ticker->bell);
    return NULL;
}

struct ticker *ticker_start(const struct link *link, const char *call_id) {
    struct ticker *ticker = xcalloc(1, sizeof *ticker);

    *ticker = (struct ticker){link, xstrdup(call_id), .bell = BELL_INIT,
                              .tail = BUF_INIT(2 * SHOWN_BYTES)};
    /* Without one, the call's result still shows. */
    ticker->has_thread = pthread_create(&ticker->thread, NULL, tick, ticker) == 0;
    return ticker;
}

void ticker_add(struct ticker *ticker, struct span output) {
    struct buf *tail = &ticker->tail;

    bell_lock(&ticker->bell);
    buf_add(tail, utf8_tail(output, SHOWN_BYTES));
    buf_consume(tail, tail->len - utf8_tail(buf_span(tail), SHOWN_BYTES).len);
    if (!ticker->is_stale) {
        ticker->is_stale = true;
        bell_ring(&ticker->bell);
    }
    bell_unlock(&ticker->bell);
}

void ticker_drop(struct ticker **dropped) {
    SCOPED(mem) struct ticker *ticker = mem_take(dropped);

    if (!ticker) {
        return;
    }
    bell_lock(&ticker->bell);
    ticker->is_over = true;
    bell_ring(&ticker->bell);
    bell_unlock(&ticker->bell);
    if (ticker->has_thread) {
        pthread_join(ticker->thread, NULL);
    }
    buf_drop(&ticker->tail);
    free(ticker->call_id);
}
