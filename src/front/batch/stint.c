#include "front/batch/stint.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "core/mem.h"
#include "front/batch/results.h"
#include "front/headless.h"
#include "front/report.h"
#include "snapshot/merge/patch.h"

#define FIRST_REST_MS 500
#define REST_MAX_MS 30000
#define NOTICES_MAX 50

struct stint {
    const struct commons *commons;
    const json_t *line;
    const char *id;
    int64_t began_ms;
    uint64_t attempts;
    struct usage spent; /* by the attempts so far */

    /* Of this attempt. */
    bool has_started;
    json_t *notices;
};

static void hear(void *context, const struct event *event) {
    struct stint *stint = context;

    if (event->type == EVENT_START) {
        stint->has_started = true;
        eventfd_write(stint->commons->started_fd, 1);
    }
    if (event->type == EVENT_NOTICE && event->notice->kind == NOTICE_INFO &&
        json_array_size(stint->notices) < NOTICES_MAX) {
        json_array_append_new(stint->notices, json_text_of(event->notice->text));
    }
    board_hear(stint->commons->board, stint->id, stint->has_started, event);
}

static void hear_nothing(void *context, const struct event *event) {
    (void)context;
    (void)event;
}

int stint_check(const struct leeway *leeway, const json_t *line, const struct cancel *cancel,
                struct err *e) {
    SCOPED(settings) struct settings settings = settings_derive(leeway->batch);
    SCOPED(buf) struct buf task = BUF_INIT(HEADLESS_TASK_MAX);
    SCOPED(session) struct session session = {0};
    struct event_sink sink = {hear_nothing};

    settings.dry_run = true;
    buf_add(&task, json_get_span(line, "task"));
    if (leeway_apply(leeway, line, &settings, e) < 0 ||
        headless_read_task(&settings, cancel, &task, e) < 0) {
        return e->code;
    }
    return session_check(&session, &settings, sink, cancel, e) == STATUS_DONE ? 0 : e->code;
}

/* Whether the fault lies with neither the task nor the model. -ECHILD is a --setup that failed. */
static bool is_mishap(const struct outcome *outcome) {
    int code = outcome->error.code;

    switch (outcome->status) {
    case STATUS_SANDBOX_ERROR:
        return code != -ECHILD;
    case STATUS_STORE_ERROR:
        return true;
    case STATUS_MODEL_ERROR:
        return code == MODEL_TRY_AGAIN || code == -EHOSTUNREACH || code == -ETIMEDOUT ||
               err_is_shortage(code);
    case STATUS_USAGE_ERROR:
        return err_is_shortage(code);
    default:
        return false;
    }
}

/* To ask again at once would not help with these, but a new key or a later day may. Before the
 * first turn, the server was only asked which models it has. */
bool stint_is_retryable(const struct outcome *outcome) {
    int code = outcome->error.code;

    return is_mishap(outcome) || (outcome->status == STATUS_MODEL_ERROR &&
                                  (code == MODEL_DENIED || code == MODEL_THROTTLED ||
                                   code == -EPROTO || outcome->turns == 0));
}

/* With --mount rw, a second attempt would not start where the first did. */
static bool may_try_again(const struct stint *stint, const struct settings *settings,
                          const struct outcome *outcome) {
    bool has_worked_in_place = outcome->turns > 0 && strcmp(settings->mount, "rw") == 0;

    return stint->attempts < settings->attempts && !has_worked_in_place;
}

static int add_to_patch(void *patch, enum patch_part part, struct span line, struct err *e) {
    (void)part;
    return buf_add(patch, line) ? 0
                                : err_set(e, -EFBIG, "it is larger than %zu MiB; see `hutch diff`",
                                          STINT_PATCH_MAX / MIB);
}

static json_t *report_patch(const struct stint *stint, const struct checkpoints *checkpoints) {
    SCOPED(buf) struct buf patch = BUF_INIT(STINT_PATCH_MAX);
    struct err e;

    if (!checkpoints_know_changes(checkpoints)) {
        return json_null();
    }
    if (checkpoints->changes.count > 0 &&
        patch_write(checkpoints->studio.vault, &checkpoints->changes, PATCH_ALL_TEXT,
                    (struct patch_sink){add_to_patch, &patch}, &e) < 0) {
        err_wrap(&e, "the result has no patch");
        json_array_append_new(stint->notices, json_text_of(e.msg));
        board_say(stint->commons->board, STYLE_ERROR, stint->id, "%s", e.msg);
        return json_null();
    }
    return json_text(buf_span(&patch));
}

static json_t *report(const struct stint *stint, const struct session *session,
                      const struct outcome *outcome) {
    json_t *result = result_new(json_object_get(stint->line, "id"));

    json_object_update_new(result,
                           report_result(session, outcome, clock_now_ms() - stint->began_ms));
    SCOPED(mem) char *digest = task_digest(stint->line);
    json_object_set_new(result, "digest", json_string(digest));
    json_object_set_new(result, "retryable", json_boolean(stint_is_retryable(outcome)));
    json_object_set_new(result, "attempts", json_integer((json_int_t)stint->attempts));
    json_object_set(result, "notices", stint->notices);
    json_object_set_new(result, "patch", report_patch(stint, &session->checkpoints));
    return result;
}

/* NULL if it is to be tried again, now or by a later run. A mishap during a stop may be the stop's
 * own doing, as when all of a service's processes are signalled. */
static json_t *attempt(struct stint *stint, struct outcome *outcome) {
    const struct commons *commons = stint->commons;
    SCOPED(settings) struct settings settings = settings_derive(commons->leeway->batch);
    SCOPED(buf) struct buf task = BUF_INIT(HEADLESS_TASK_MAX);
    SCOPED(json) json_t *notices = json_array();
    struct cancel stop = {commons->stop_fd, CLOCK_NEVER}, cancel;
    SCOPED(session) struct session session = {.brake = commons->brake};

    stint->attempts++;
    stint->has_started = false;
    stint->notices = notices;
    if (leeway_apply(commons->leeway, stint->line, &settings, &outcome->error) < 0) {
        outcome->status = STATUS_USAGE_ERROR;
    } else {
        cancel = cancel_within(&stop, settings.timeout_ms);
        buf_add(&task, json_get_span(stint->line, "task"));
        headless_work(&settings, &task, (struct event_sink){hear, stint}, &cancel, &session,
                      outcome);
    }
    usage_add(&stint->spent, &outcome->usage);
    outcome->usage = stint->spent;
    bool is_void = outcome->status == STATUS_INTERRUPTED ||
                   (is_mishap(outcome) && (may_try_again(stint, &settings, outcome) ||
                                           cancel_check(&stop, &(struct err){0}) < 0));
    return is_void ? NULL : report(stint, &session, outcome);
}

json_t *stint_run(const struct commons *commons, const json_t *line, const char *id,
                  struct outcome *outcome) {
    struct stint stint = {commons, line, id, clock_now_ms()};
    struct cancel stop = {commons->stop_fd, CLOCK_NEVER};
    struct err e;

    for (int64_t rest_ms = FIRST_REST_MS;; rest_ms = MIN(4 * rest_ms, REST_MAX_MS)) {
        json_t *result = attempt(&stint, outcome);
        if (result || cancel_check(&stop, &e) < 0) {
            return result;
        }
        board_say(commons->board, STYLE_DIM, id, "attempt %" PRIu64 " of %" PRIu64 " failed: %s",
                  stint.attempts, commons->leeway->batch->attempts, outcome->error.msg);
        outcome_drop(outcome);
        *outcome = (struct outcome){0};
        if (cancel_sleep(&stop, rest_ms, &e) < 0) {
            return NULL;
        }
    }
}
