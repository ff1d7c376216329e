#include "front/switchover.h"

#include "core/mem.h"
#include "session/copying.h"
#include "session/past.h"
#include "session/steering.h"
#include "store/catalog.h"

void switchover_drop(struct switchover *switchover) {
    free(switchover->id);
    free(switchover->model);
}

int switchover_list(struct session *session, json_t *summaries, struct err *e) {
    SCOPED(json) json_t *all = json_array();

    int r = past_list(session->project.path, &session->notifier, all, e);
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *summary = json_array_get(all, i);
        if (strcmp(json_get_text(summary, "id"), session->id) != 0) {
            json_array_append(summaries, summary);
        }
    }
    return r;
}

int switchover_find(struct session *session, const char *typed, char **id, struct err *e) {
    SCOPED(store) struct store *store = NULL;
    SCOPED(json) json_t *summary = NULL;

    int r = store_open(STORE_READ, NULL, &session->notifier, &store, e);
    r = r < 0 ? r : catalog_find(store, typed, NULL, &summary, e);
    if (r == -ENOENT) {
        return err_set(e, r, "no conversation has the id \"%.60s\". /resume lists them", typed);
    }
    if (r < 0) {
        return r;
    }
    const char *found = json_get_text(summary, "id");
    if (strcmp(found, session->id) == 0) {
        return err_set(e, -EALREADY, "this is conversation %s", found);
    }
    if (span_is(json_get_span(summary, "status"), "running")) {
        return err_set(e, -EBUSY, "conversation %s is open in another hutch; leave it there first",
                       found);
    }
    if (copying_check_past(&session->project, found, e) < 0) {
        return e->code;
    }
    *id = xstrdup(found);
    return 0;
}

static void close_session(struct session *session, const struct cancel *cancel) {
    struct outcome ending = {STATUS_DONE};

    session_end(session, cancel, &ending);
    if (ending.status != STATUS_DONE) {
        notify(&session->notifier, NOTICE_INFO, "%s", ending.error.msg);
    }
    session_drop(session);
}

/* With no server named, a model's name would have a say in which one is chosen. */
static void take_settings(struct switchover *switchover, const struct settings *last, char *id,
                          char *model) {
    struct switchover next = {*last, id, model};

    next.settings.resume = id;
    next.settings.continues = false;
    next.settings.attachments = (struct strv){0};
    next.settings.model = last->base_url ? model : last->model;
    switchover_drop(switchover);
    *switchover = next;
}

enum status switchover_make(struct switchover *switchover, struct session *session, const char *id,
                            const struct cancel *cancel, struct err *e) {
    const struct settings *last = session->project.asked;
    struct event_sink sink = session->agent.sink;
    char *own_id = id ? xstrdup(id) : NULL, *model = xstrdup(session->agent.model->name);

    close_session(session, cancel);
    take_settings(switchover, last, own_id, model);
    enum status status = session_open(session, &switchover->settings, sink, cancel, e);
    if (status != STATUS_DONE && id && !cancel_is_cause(e->code)) {
        notify(&session->notifier, NOTICE_INFO, "%s; starting a new conversation", e->msg);
        session_drop(session);
        switchover->settings.resume = NULL;
        status = session_open(session, &switchover->settings, sink, cancel, e);
    }
    if (status == STATUS_DONE && strcmp(session->agent.model->name, model) != 0 &&
        steering_switch_model(session, model, cancel, e) == 0) {
        notify(&session->notifier, NOTICE_INFO, "going on with %s", model);
    }
    return status;
}
