#include "session/archive.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "session/redaction.h"
#include "session/session.h"
#include "store/catalog.h"
#include "store/chronicle.h"
#include "store/hold.h"

#define TITLE_BYTES_MAX 100

/* It is looked up again once it is held, since until then another could add to it or remove it. */
static int find_past(struct session *session, const char *prefix, struct err *e) {
    struct archive *archive = &session->archive;
    struct store *store = archive->scribe.store;
    SCOPED(json) json_t *found = NULL;

    if (catalog_find(store, prefix, session->project.path, &found, e) < 0) {
        return e->code;
    }
    const char *id = json_get_text(found, "id");
    if (strlen(id) >= sizeof session->id) {
        return err_set(e, STORE_FAILED, "the id \"%.60s\" in %s is damaged; export and remove it",
                       id, store->db.path);
    }
    if ((archive->is_kept && hold_take(store, id, e) < 0) ||
        catalog_find(store, id, NULL, &archive->past, e) < 0) {
        return e->code;
    }
    snprintf(session->id, sizeof session->id, "%s", id);
    return 0;
}

static int open_store(struct session *session, const struct settings *settings,
                      const struct cancel *cancel, struct err *e) {
    struct archive *archive = &session->archive;
    struct store **store = &archive->scribe.store;

    if (settings->resume && settings->continues) {
        return err_set(e, -EINVAL, "--resume and --continue each name a conversation; give one");
    }
    if (settings->resume || settings->continues) {
        int r = store_open(archive->is_kept ? STORE_CHANGE : STORE_READ, cancel, &session->notifier,
                           store, e);
        return r < 0 ? r : find_past(session, settings->resume, e);
    }
    if (!archive->is_kept) {
        return 0;
    }
    SCOPED(mem) char *excuse = store_find_excuse();
    if (excuse) {
        notify(&session->notifier, NOTICE_INFO,
               "this conversation is not stored: %s. Set HUTCH_HOME to a folder of yours, or pass "
               "--no-store",
               excuse);
        archive->is_kept = false;
        return 0;
    }
    int r = store_open(STORE_CREATE, cancel, &session->notifier, store, e);
    return r < 0 ? r : catalog_reserve(*store, session->id, sizeof session->id, e);
}

enum status archive_open(struct session *session, const struct settings *settings,
                         const struct cancel *cancel, struct err *e) {
    struct archive *archive = &session->archive;

    archive->is_kept =
        !settings->no_store && strcmp(settings->store, "on") == 0 && !settings->dry_run;
    archive->hidden = archive->is_kept ? redaction_new(settings) : NULL;
    int r = open_store(session, settings, cancel, e);
    if (archive->scribe.store) {
        archive->scribe.store->db.cancel = NULL;
    }
    if (r == 0) {
        return STATUS_DONE;
    }
    *session->id = '\0';
    return r != STORE_FAILED ? STATUS_USAGE_ERROR
                             : status_of_failure(cancel_check(cancel, e), STATUS_STORE_ERROR);
}

static json_t *to_stored(const struct archive *archive, const struct message *message) {
    json_t *stored = message_to_json(message);

    redaction_apply(archive->hidden, stored);
    return stored;
}

static int add(void *context, const struct message *message, const struct usage *usage,
               struct err *e) {
    struct archive *archive = context;
    SCOPED(json) json_t *stored = to_stored(archive, message);

    archive->messages++;
    return scribe_add(&archive->scribe, stored, usage, e);
}

static int count_only(void *context, const struct message *message, const struct usage *usage,
                      struct err *e) {
    struct archive *archive = context;

    (void)usage;
    (void)e;
    if (message->mark == MARK_TASK) {
        archive->turns = xgrow(archive->turns, archive->turn_count, sizeof *archive->turns);
        archive->turns[archive->turn_count++] =
            (struct turn_place){archive->after_prompt, archive->messages};
        archive->after_prompt = archive->messages + 1;
    }
    archive->messages++;
    return 0;
}

static int compact(void *context, const struct message *messages, size_t count,
                   const struct usage *usage, struct err *e) {
    struct archive *archive = context;
    SCOPED(json) json_t *stored = json_array();

    for (size_t i = 0; i < count; i++) {
        json_array_append_new(stored, to_stored(archive, &messages[i]));
    }
    return scribe_add(&archive->scribe, stored, usage, e);
}

static void start_recording(struct session *session) {
    struct archive *archive = &session->archive;
    struct agent *agent = &session->agent;
    SCOPED(json) json_t *tools = tools_describe(agent->tools);

    archive->scribe = (struct scribe){
        .store = archive->scribe.store,
        .id = session->id,
        .project = xstrdup(session->project.path),
        .model = xstrdup(agent->model->name),
        .runtime = xstrdup(session->sandbox->started.runtime),
        .image = xstrdup(session->sandbox->started.image),
        .system_prompt = redaction_of_text(archive->hidden, agent->history.messages[0].text),
        .tools = redaction_of_json(archive->hidden, tools),
    };
    agent->recorder = (struct recorder){add, compact, archive};
}

static bool tell_change(const struct session *session, const char *what, const char *then,
                        const char *now) {
    SCOPED(json) json_t *as_stored = json_text_of(now);
    bool differs = strcmp(then, json_string_value(as_stored)) != 0;

    if (differs) {
        notify(&session->notifier, NOTICE_INFO, "its %s was %s, and is now %s", what,
               *then ? then : "none", *now ? now : "none");
    }
    return differs;
}

static void tell_of_break(struct session *session) {
    const json_t *past = session->archive.past;
    SCOPED(mem) char *survey = buf_take(&session->survey);

    notify(&session->notifier, NOTICE_INFO, "resuming %s: %s", session->id,
           json_get_text(past, "title"));
    tell_change(session, "model", json_get_text(past, "model"), session->agent.model->name);
    tell_change(session, "image", json_get_text(json_object_get(past, "sandbox"), "image"),
                session->sandbox->started.image);
    bool has_moved =
        tell_change(session, "project", json_get_text(past, "project"), session->project.path);

    session->survey.max += KIB;
    if (session->project.workspace.name) {
        buf_printf(&session->survey,
                   "This conversation was resumed in a sandbox that keeps its files, though it may "
                   "not be the one you had, and others may have changed them. Lost: jobs, the "
                   "current directory and exported variables.\n\n%s",
                   survey);
        return;
    }
    buf_printf(&session->survey,
               "This conversation was resumed in a new sandbox. Lost: running processes and jobs, "
               "the current directory, exported variables, installed packages and %s\n\n%s",
               !session->project.spec.project ? "all files."
               : has_moved ? "all files outside the project. The project is another folder than "
                             "before, so your earlier changes may not be in it."
                           : "all files outside the project. The project's files may have changed.",
               survey);
}

static void restore(void *history, struct message *message) {
    history_add(history, message);
}

int archive_attach(struct session *session, struct err *e) {
    struct archive *archive = &session->archive;

    if (archive->past) {
        if (chronicle_replay(archive->scribe.store, session->id, session->agent.model->name,
                             restore, &session->agent.history, e) < 0) {
            return e->code;
        }
        archive->after_prompt = archive->messages = json_get_count(archive->past, "messages");
        tell_of_break(session);
    }
    if (archive->is_kept) {
        start_recording(session);
    } else {
        session->agent.recorder = (struct recorder){count_only, NULL, archive};
    }
    return 0;
}

/* Cut only after the masking, or the start of a secret could be left. */
static char *title_of(const struct archive *archive, const char *prompt) {
    SCOPED(mem) char *text = redaction_of_text(archive->hidden, prompt);
    struct span rest = span_trim(span_of(text)), line = rest;

    span_split(&rest, '\n', &line);
    line = span_trim(line);
    return xasprintf("%.*s%s", SPAN_ARG(utf8_head(line, TITLE_BYTES_MAX)),
                     line.len > TITLE_BYTES_MAX ? "..." : "");
}

void archive_begin(struct archive *archive, const char *prompt, const struct cancel *cancel) {
    if (archive->is_kept) {
        archive->scribe.store->db.cancel = cancel;
        if (!archive->scribe.title || !*archive->scribe.title) {
            free(archive->scribe.title);
            archive->scribe.title = title_of(archive, prompt);
        }
    }
}

void archive_end(struct archive *archive, struct outcome *outcome) {
    bool is_done = outcome->status == STATUS_DONE;
    struct err failure;

    if (!archive->is_kept) {
        return;
    }
    SCOPED(mem)
    char *error = is_done ? NULL : redaction_of_text(archive->hidden, outcome->error.msg);
    if (scribe_end(&archive->scribe, status_name(outcome->status), error, &failure) < 0 &&
        is_done) {
        outcome->status = STATUS_STORE_ERROR;
        outcome->error = failure;
    }
    archive->scribe.store->db.cancel = NULL;
}

int archive_read(struct session *session, json_t **entries, struct err *e) {
    SCOPED(json) json_t *chronicle = json_pack("{s:s}", "id", session->id);
    struct store *store = session->archive.scribe.store;

    int r = store ? chronicle_read(store, chronicle, e) : 0;
    *entries = json_incref(json_object_get(chronicle, "entries"));
    return r;
}

int archive_rewind(struct session *session, uint64_t first, struct err *e) {
    struct archive *archive = &session->archive;
    struct agent *agent = &session->agent;
    SCOPED(json) json_t *body = json_integer((json_int_t)first);
    SCOPED(history) struct history rest = {0};

    archive_begin(archive, "", NULL);
    history_init(&rest, agent->history.messages[0].text);
    if (scribe_add(&archive->scribe, body, NULL, e) < 0 ||
        scribe_end(&archive->scribe, status_name(STATUS_DONE), NULL, e) < 0 ||
        chronicle_replay(archive->scribe.store, session->id, agent->model->name, restore, &rest,
                         e) < 0) {
        return e->code;
    }
    agent_take_history(agent, &rest);
    return 0;
}

void archive_note_model(struct archive *archive, const char *model) {
    if (archive->is_kept) {
        scribe_change_model(&archive->scribe, model);
    }
}

void archive_drop(struct archive *archive) {
    free(archive->turns);
    scribe_drop(&archive->scribe);
    store_drop(&archive->scribe.store);
    json_decref(archive->past);
    matcher_free(archive->hidden);
}
