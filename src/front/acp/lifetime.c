#include "front/acp/lifetime.h"

#include "config/settings.h"
#include "config/trust.h"
#include "core/mem.h"
#include "front/acp/stored.h"
#include "session/steering.h"

#define MENU_PATIENCE_MS 5000
#define NEWS_MAX (16 * KIB)

struct asking {
    const struct link *link;
    const struct cancel *cancel;
};

/* What is accepted is the very text that was shown and parsed, whatever the file holds by now. */
static int ask_for_trust(void *context, const struct project_file *file, struct err *e) {
    static const char *const names[PERMITS] = {"Trust it for this session",
                                               "Trust it until it changes", "Refuse"};
    const struct asking *asking = context;
    SCOPED(mem) char *demands = project_file_list_demands(file);

    int permit = link_ask_aside(
        asking->link, "other",
        "Trust this project's settings? They could widen the sandbox or redirect your key",
        link_verbatim(span_of(demands)), names, asking->cancel, e);
    if (permit == PERMIT_ALWAYS) {
        return trust_give(file->project, buf_span(&file->text), e);
    }
    /* To go on without the file would drop its restrictions too. */
    return permit != PERMIT_REFUSED
               ? MIN(permit, 0)
               : err_set(e, -EPERM,
                         "hutch does not work here while %s is not trusted. Change or remove it, "
                         "or send the prompt again and accept it",
                         file->path);
}

static void shut(struct chat *chat) {
    session_drop(&chat->session);
    settings_drop(&chat->settings);
    chat->settings = SETTINGS_INIT;
    picker_forget_models(&chat->picker);
    chat->is_open = false;
}

int lifetime_end(struct chat *chat, struct err *e) {
    SCOPED(outcome) struct outcome outcome = {0};

    if (chat->is_open) {
        session_end(&chat->session, &(struct cancel){-1, CLOCK_NEVER}, &outcome);
    }
    shut(chat);
    chat->is_known = false;
    if (outcome.status == STATUS_DONE) {
        return 0;
    }
    herald_notice(&chat->herald, "%s", outcome.error.msg);
    return err_set(e, JSONRPC_INTERNAL_ERROR, "%s", outcome.error.msg);
}

static void pass_notice(void *herald, const struct notice *notice) {
    herald_notice(herald, "%s", notice->text);
}

/* A server that lists nothing still has the model that is in use. */
static void fill_picker(struct chat *chat, const struct cancel *cancel) {
    SCOPED(menu) struct menu menu = {0};
    struct cancel brief = {cancel->fd, clock_deadline_ms(MENU_PATIENCE_MS)};

    steering_list_models(&chat->session, &menu, &brief, &(struct err){0});
    picker_add_models(&chat->picker, &menu);
    picker_note_model(&chat->picker, chat->session.agent.model->name);
}

/* In front, since the survey ends by leading into the task. */
static void add_to_survey(struct session *session, struct span news) {
    SCOPED(buf) struct buf survey = session->survey;

    session->survey = BUF_INIT(survey.max + news.len);
    buf_add(&session->survey, news);
    buf_add(&session->survey, buf_span(&survey));
}

static int start(struct chat *chat, const struct visit *visit, const struct cancel *cancel,
                 struct err *e) {
    struct session *session = &chat->session;
    SCOPED(buf) struct buf news = BUF_INIT(NEWS_MAX);

    chat->settings = SETTINGS_INIT;
    if (settings_load_for(chat->service->flags, visit, &chat->settings, e) < 0) {
        return e->code;
    }
    chat->settings.resume = chat->has_past ? chat->id : NULL;
    wishes_grant(&chat->wishes, &chat->settings, &(struct notifier){pass_notice, &chat->herald},
                 &news);
    memcpy(session->id, chat->id, sizeof chat->id);
    if (session_open(session, &chat->settings, herald_sink(&chat->herald), cancel, e) !=
        STATUS_DONE) {
        return e->code;
    }
    add_to_survey(session, buf_span(&news));
    session->agent.consent.caution = &chat->picker.caution;
    fill_picker(chat, cancel);
    return 0;
}

static int open_session(struct chat *chat, bool can_ask, const struct cancel *cancel,
                        struct err *e) {
    struct asking asking = {&chat->link, cancel};
    struct visit visit = {chat->wishes.cwd, can_ask ? ask_for_trust : NULL, &asking};

    if (start(chat, &visit, cancel, e) < 0) {
        shut(chat);
        return e->code;
    }
    chat->is_open = true;
    return 0;
}

int lifetime_ensure_open(struct chat *chat, const struct cancel *cancel, struct err *e) {
    if (chat->is_open) {
        return 0;
    }
    if (open_session(chat, true, cancel, e) < 0) {
        return e->code;
    }
    picker_announce(&chat->picker, &chat->link);
    return 0;
}

/* Takes the wishes. */
static int admit(struct chat *chat, struct wishes *wishes, const struct cancel *cancel,
                 struct err *e) {
    wishes_drop(&chat->wishes);
    chat->wishes = *wishes;
    *wishes = (struct wishes){0};
    places_follow_spelling(&chat->herald.calls.places, chat->wishes.cwd);

    int r = open_session(chat, false, cancel, e);
    chat->is_known = r == 0 || r == PROJECT_FILE_UNTRUSTED;
    return chat->is_known ? 0 : r;
}

int lifetime_new(struct errand *errand, struct err *e) {
    struct chat *chat = errand->chat;
    SCOPED(wishes) struct wishes wishes = {0};

    if (wishes_read(errand->params, &wishes, e) < 0 ||
        admit(chat, &wishes, &errand->cancel, e) < 0) {
        return e->code;
    }
    chat->hellos_owed = 2;
    errand->result = picker_describe(&chat->picker, true);
    json_object_set_new(errand->result, "sessionId", json_string(chat->id));
    return 0;
}

/* One that is open stays as it is, unless the editor now wants something else of it. */
static int come_back(struct errand *errand, bool replays, struct err *e) {
    struct chat *chat = errand->chat;
    SCOPED(wishes) struct wishes wishes = {0};
    SCOPED(json) json_t *summary = NULL;

    if (wishes_read(errand->params, &wishes, e) < 0 || stored_find(chat->id, &summary, e) < 0) {
        return e->code;
    }
    if (!summary && !chat->is_known) {
        return params_no_session(chat->id, e);
    }
    bool stays = chat->is_known && wishes_equal(&wishes, &chat->wishes);
    if (!stays && chat->is_open && !chat->session.archive.is_kept &&
        chat->session.agent.history.count > 1) {
        return err_set(e, JSONRPC_INVALID_PARAMS,
                       "this session is not stored, so its folders and servers cannot change");
    }
    chat->has_past = summary != NULL;
    if (!stays && (lifetime_end(chat, e) < 0 || admit(chat, &wishes, &errand->cancel, e) < 0)) {
        return e->code;
    }
    if (replays && summary && herald_replay(&chat->herald, chat->id, e) < 0) {
        lifetime_end(chat, &(struct err){0}); /* the editor will not close what it did not get */
        return e->code;
    }
    chat->herald.has_title = false;
    herald_title(&chat->herald, json_get_text(summary, "title"));
    herald_usage(&chat->herald);
    chat->hellos_owed = 1;
    errand->result = picker_describe(&chat->picker, true);
    return 0;
}

int lifetime_load(struct errand *errand, struct err *e) {
    return come_back(errand, true, e);
}

int lifetime_resume(struct errand *errand, struct err *e) {
    return come_back(errand, false, e);
}

int lifetime_close(struct errand *errand, struct err *e) {
    return lifetime_end(errand->chat, e);
}

int lifetime_delete(struct errand *errand, struct err *e) {
    lifetime_end(errand->chat, e); /* what it fails to save was about to go */
    return stored_remove(errand->chat->id, e);
}
