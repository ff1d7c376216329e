#include "serve/mcp_calls.h"

#include <sys/eventfd.h>

#include "base/text.h"
#include "core/fd.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "serve/mcp_forms.h"

#define TICK_MS 200
#define HEARTBEAT_MS 5000 /* hosts that time a call out start afresh at each progress */
#define STATUS_BYTES 300
#define QUESTIONS_MAX 8 /* the SDKs give up on a call after ten rounds */
#define QUESTION_KEY "question"

/* Nothing tells us of a host that will not come back, and a parked call holds up all others. */
#define PARKED_MS 600000
#define PARKED_IN_THE_WAY_MS 30000

struct mcp_call {
    struct mcp_call *next;
    struct mcp_calls *calls;
    struct chore chore;
    bool is_stateless;
    unsigned questions;

    /* The rest is under the lock. */
    json_t *id; /* of the request to answer; NULL once that is cancelled, and while parked */
    json_t *progress_token;
    json_int_t progress;
    int64_t progress_ms;
    struct buf status; /* the next progress message */
    bool has_new_status, is_stopped;

    char state[25]; /* the requestState that wakes it; empty unless it is parked */
    int64_t lapses_ms;
    json_t *reply;
};

/* A call copies what it keeps of a request: jansson does not order one thread's last use of a value
 * before another's freeing of it. */
static void attach(struct mcp_call *call, const struct mcp_request *request) {
    json_t *token = json_object_get(json_object_get(request->params, "_meta"), "progressToken");

    call->id = json_deep_copy(request->id);
    call->progress_token =
        json_is_string(token) || json_is_integer(token) ? json_deep_copy(token) : NULL;
    call->progress_ms = clock_now_ms();
}

static void detach(struct mcp_call *call) {
    json_decref(json_take(&call->id));
    json_decref(json_take(&call->progress_token));
}

/* Takes `result`. */
static void answer(struct mcp_call *call, json_t *result, const char *type) {
    if (call->id) {
        result = call->is_stateless ? mcp_form_stateless(result, type) : result;
        endpoint_send(call->calls->endpoint, jsonrpc_result(call->id, json_take(&result)));
    }
    json_decref(result);
    detach(call);
}

static void stop(struct mcp_call *call) {
    call->is_stopped = true;
    *call->state = '\0';
    eventfd_write(call->chore.cancel.fd, 1);
    workshop_stir(call->calls->workshop);
    pthread_cond_broadcast(&call->calls->changed);
}

static void call_free(struct mcp_call *call) {
    fd_drop(&call->chore.cancel.fd);
    json_decref(call->chore.arguments);
    chore_drop(&call->chore);
    detach(call);
    buf_drop(&call->status);
    json_decref(call->reply);
    free(call);
}

/* Progress. */

static void set_status(struct mcp_call *call, struct span text) {
    struct span rest = span_trim(text);
    size_t start = rest.len;

    while (start > 0 && rest.ptr[start - 1] != '\n' && rest.ptr[start - 1] != '\r') {
        start--;
    }
    SCOPED(buf) struct buf plain = BUF_INIT(4 * STATUS_BYTES);
    text_add_plain(&plain, utf8_head(span_after(rest, start), STATUS_BYTES));
    if (plain.len > 0) {
        pthread_mutex_lock(&call->calls->lock);
        buf_clear(&call->status);
        text_add_printable(&call->status, buf_span(&plain));
        call->has_new_status = true;
        pthread_mutex_unlock(&call->calls->lock);
    }
}

static void hear(void *call, const struct event *event) {
    const struct notice *notice = event->notice;

    if (event->type == EVENT_TOOL_OUTPUT) {
        set_status(call, event->text);
    } else if (notice->kind == NOTICE_PROGRESS && notice->total > 0) {
        SCOPED(mem)
        char *text = xasprintf("%s: %s of %s", notice->text, TEXT_SIZE(notice->done),
                               TEXT_SIZE(notice->total));
        set_status(call, span_of(text));
    } else if (notice->kind != NOTICE_DETAIL && notice->kind != NOTICE_PROGRESS_END) {
        set_status(call, span_of(notice->text));
    }
}

static void tick(struct mcp_call *call, int64_t now_ms) {
    if (*call->state && now_ms >= call->lapses_ms) {
        stop(call);
    }
    if (call->progress_token &&
        now_ms >= call->progress_ms + (call->has_new_status ? TICK_MS / 2 : HEARTBEAT_MS)) {
        json_t *params = json_pack("{s:O, s:I, s:o*}", "progressToken", call->progress_token,
                                   "progress", ++call->progress, "message",
                                   call->status.len ? json_text(buf_span(&call->status)) : NULL);
        endpoint_send(call->calls->endpoint,
                      jsonrpc_notification("notifications/progress", params));
        call->progress_ms = now_ms;
        call->has_new_status = false;
    }
}

static void await_change(struct mcp_calls *calls) {
    int64_t next_ms = clock_deadline_ms(TICK_MS);

    pthread_cond_clockwait(&calls->changed, &calls->lock, CLOCK_MONOTONIC,
                           &(struct timespec){next_ms / 1000, next_ms % 1000 * 1000000});
}

static void *keep_ticking(void *context) {
    struct mcp_calls *calls = context;

    pthread_mutex_lock(&calls->lock);
    while (!calls->is_closing) {
        int64_t now_ms = clock_now_ms();

        for (struct mcp_call *call = calls->first; call; call = call->next) {
            tick(call, now_ms);
        }
        if (calls->first) {
            await_change(calls);
        } else {
            pthread_cond_wait(&calls->changed, &calls->lock);
        }
    }
    pthread_mutex_unlock(&calls->lock);
    return NULL;
}

/* Questions. */

/* Even if the question has lost its point, there is no request to answer until the host is back. */
static json_t *park(struct mcp_call *call, json_t *question) {
    struct mcp_calls *calls = call->calls;

    pthread_mutex_lock(&calls->lock);
    if (!call->is_stopped && !calls->is_finishing) {
        text_random_id(call->state, sizeof call->state);
        call->lapses_ms = clock_now_ms() + PARKED_MS;
        answer(call,
               json_pack("{s:s, s:{s:{s:s, s:O}}}", "requestState", call->state, "inputRequests",
                         QUESTION_KEY, "method", "elicitation/create", "params", question),
               "input_required");
    }
    while (*call->state) {
        pthread_cond_wait(&calls->changed, &calls->lock);
    }
    json_t *reply = json_take(&call->reply);
    pthread_mutex_unlock(&calls->lock);
    return reply;
}

/* Takes the question. NULL if there is no reply to it. */
static json_t *elicit(struct mcp_call *call, json_t *question, const struct cancel *cancel) {
    SCOPED(json) json_t *params = question;
    SCOPED(json) json_t *reply = NULL;

    if (call->questions++ >= QUESTIONS_MAX) {
        return NULL;
    }
    if (call->is_stateless) {
        return park(call, params);
    }
    int r = endpoint_call(call->calls->endpoint, "elicitation/create", json_take(&params), &reply,
                          cancel, &(struct err){0});
    return r == 0 ? json_take(&reply) : NULL;
}

static int ask(void *call, const char *target, const struct cancel *cancel, struct err *e) {
    SCOPED(json) json_t *reply = elicit(call, mcp_form_network_question(target), cancel);

    return !reply && cancel_check(cancel, e) < 0 ? e->code : (int)mcp_form_network_answer(reply);
}

static int approve(void *call, const struct tool_call *wanted, struct approval *out,
                   const struct cancel *cancel, struct err *e) {
    SCOPED(json) json_t *reply = elicit(call, mcp_form_approval_question(wanted), cancel);

    *out = mcp_form_approval(reply);
    return cancel_check(cancel, e);
}

/* A call's life. */

static void *work(void *context) {
    struct mcp_call *call = context;
    struct mcp_calls *calls = call->calls;
    struct mcp_call **link = &calls->first;

    pthread_mutex_lock(&calls->lock); /* which launch() holds until the call has its place */
    pthread_mutex_unlock(&calls->lock);
    workshop_run(calls->workshop, &call->chore);
    pthread_mutex_lock(&calls->lock);
    if (calls->is_closing && call->chore.has_failed) {
        buf_add_text(&call->chore.text, "\n[the server is ending, by a signal or its input's end]");
    }
    answer(call, mcp_form_result(&call->chore), "complete");
    while (*link != call) {
        link = &(*link)->next;
    }
    *link = call->next;
    calls->count--;
    call_free(call);
    pthread_cond_broadcast(&calls->changed);
    pthread_mutex_unlock(&calls->lock);
    return NULL;
}

static struct mcp_call *call_new(struct mcp_calls *calls, const struct mcp_request *request,
                                 const struct tool *tool, int cancel_fd) {
    struct mcp_call *call = xcalloc(1, sizeof *call);
    json_t *arguments = json_object_get(request->params, "arguments");

    *call = (struct mcp_call){
        .calls = calls,
        .chore = {tool,
                  json_is_object(arguments) ? json_deep_copy(arguments) : json_object(),
                  {cancel_fd, CLOCK_NEVER},
                  {hear, call, request->can_ask ? ask : NULL, request->can_ask ? approve : NULL}},
        .is_stateless = request->is_stateless,
        .status = BUF_INIT(8 * STATUS_BYTES),
    };
    attach(call, request);
    return call;
}

static int launch(struct mcp_calls *calls, const struct mcp_request *request,
                  const struct tool *tool, struct err *e) {
    int cancel_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t thread;

    if (cancel_fd < 0) {
        return err_sys(e, "start the call");
    }
    struct mcp_call *call = call_new(calls, request, tool, cancel_fd);
    errno = pthread_create(&thread, NULL, work, call);
    if (errno != 0) {
        err_sys(e, "start the call");
        call_free(call);
        return e->code;
    }
    pthread_detach(thread);
    workshop_accept(calls->workshop, &call->chore);
    for (struct mcp_call *other = calls->first; other; other = other->next) {
        other->lapses_ms = MIN(other->lapses_ms, clock_now_ms() + PARKED_IN_THE_WAY_MS);
    }
    call->next = calls->first;
    calls->first = call;
    calls->count++;
    pthread_cond_broadcast(&calls->changed);
    return 0;
}

int mcp_calls_start(struct mcp_calls *calls, const struct mcp_request *request,
                    const struct tool *tool, struct err *e) {
    pthread_mutex_lock(&calls->lock);
    int r = calls->count < MCP_CALLS_MAX
                ? launch(calls, request, tool, e)
                : err_set(e, -EBUSY, "%d calls are under way, which is the limit; wait for one",
                          MCP_CALLS_MAX);
    pthread_mutex_unlock(&calls->lock);
    return r;
}

int mcp_calls_resume(struct mcp_calls *calls, const struct mcp_request *request, struct err *e) {
    struct span state = json_get_span(request->params, "requestState");

    pthread_mutex_lock(&calls->lock);
    struct mcp_call *call = calls->first;
    while (call && !(*call->state && span_is(state, call->state))) {
        call = call->next;
    }
    if (call) {
        const json_t *replies = json_object_get(request->params, "inputResponses");
        attach(call, request);
        call->reply = json_deep_copy(json_object_get(replies, QUESTION_KEY));
        *call->state = '\0';
        pthread_cond_broadcast(&calls->changed);
    }
    pthread_mutex_unlock(&calls->lock);
    return call ? 0
                : err_set(e, -EINVAL,
                          "no call awaits this requestState. If its question went unanswered for "
                          "too long, it was stopped, and may have run in part");
}

static struct mcp_call *find(const struct mcp_calls *calls, const json_t *id) {
    struct mcp_call *call = calls->first;

    while (call && !json_equal(call->id, id)) {
        call = call->next;
    }
    return call;
}

bool mcp_calls_have(struct mcp_calls *calls, const json_t *id) {
    pthread_mutex_lock(&calls->lock);
    bool is_found = find(calls, id) != NULL;
    pthread_mutex_unlock(&calls->lock);
    return is_found;
}

void mcp_calls_cancel(struct mcp_calls *calls, const json_t *id) {
    pthread_mutex_lock(&calls->lock);
    struct mcp_call *call = find(calls, id);
    if (call) {
        detach(call);
        stop(call);
    }
    pthread_mutex_unlock(&calls->lock);
}

int mcp_calls_open(struct mcp_calls *calls, struct endpoint *endpoint, struct workshop *workshop,
                   struct err *e) {
    *calls = (struct mcp_calls){endpoint, workshop, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    errno = pthread_create(&calls->ticker, NULL, keep_ticking, calls);
    return errno != 0 ? err_sys(e, "start a thread") : 0;
}

void mcp_calls_finish(struct mcp_calls *calls, const struct cancel *cancel) {
    pthread_mutex_lock(&calls->lock);
    calls->is_finishing = true;
    for (struct mcp_call *call = calls->first; call; call = call->next) {
        *call->state = '\0';
    }
    pthread_cond_broadcast(&calls->changed);
    while (calls->first && endpoint_is_heard(calls->endpoint) &&
           cancel_check(cancel, &(struct err){0}) == 0) {
        await_change(calls);
    }
    pthread_mutex_unlock(&calls->lock);
}

void mcp_calls_close(struct mcp_calls *calls) {
    pthread_mutex_lock(&calls->lock);
    calls->is_closing = true;
    for (struct mcp_call *call = calls->first; call; call = call->next) {
        stop(call);
    }
    pthread_cond_broadcast(&calls->changed);
    while (calls->first) {
        pthread_cond_wait(&calls->changed, &calls->lock);
    }
    pthread_mutex_unlock(&calls->lock);
    pthread_join(calls->ticker, NULL);
}
