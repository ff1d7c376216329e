#include "session/session.h"

#include <stdatomic.h>

#include "base/http.h"
#include "base/process.h"
#include "base/text.h"
#include "core/crew.h"
#include "model/client.h"
#include "session/briefing.h"
#include "session/copying.h"
#include "session/replacement.h"
#include "session/setup.h"

#define SURVEY_MAX (32 * KIB)

static void pass_notice(void *sink, const struct notice *notice) {
    EMIT((const struct event_sink *)sink, EVENT_NOTICE, .notice = notice);
}

static void pass_record(void *context, const struct gate_record *record) {
    const struct session *session = context;

    EMIT(&session->agent.sink, EVENT_MISHAP, .record = record,
         .hindrance = session->project.network.hindrance);
}

static int pass_question(void *context, const char *target, const struct cancel *cancel,
                         struct err *e) {
    const struct event_sink *sink = &((const struct session *)context)->agent.sink;

    return sink->ask(sink->context, target, cancel, e);
}

static void adopt(struct session *session, struct sandbox *sandbox) {
    servers_stop(&session->kit.servers, false);
    sandbox_stop(session->sandbox);
    session->review.sandbox = session->sandbox = sandbox;
    shell_move(&session->shell, sandbox);
}

static int start_sandbox(struct session *session, const struct cancel *cancel, struct err *e) {
    struct sandbox *sandbox;

    if (setup_start(&session->project, &session->checkpoints, logbook_observer(&session->logbook),
                    &session->notifier, cancel, &sandbox, e) < 0) {
        return e->code;
    }
    adopt(session, sandbox);
    return briefing_survey(sandbox, &session->project, cancel, &session->survey, e);
}

static int replace_sandbox(void *context, struct buf *news, const struct cancel *cancel,
                           struct err *e) {
    struct session *session = context;
    struct sandbox *sandbox = NULL;

    if (replacement_start(&session->project, &session->checkpoints, &session->logbook,
                          session->sandbox, cancel, &sandbox, e) < 0) {
        return e->code;
    }
    adopt(session, sandbox);
    return replacement_settle(&session->project, sandbox, news, cancel, e);
}

static void assemble(struct session *session, const struct settings *settings,
                     struct event_sink sink) {
    struct agent *agent = &session->agent;

    if (!*session->id) {
        text_random_id(session->id, sizeof session->id);
    }
    session->notifier = (struct notifier){pass_notice, &agent->sink};
    session->logbook.front =
        (struct observer){pass_record, sink.ask ? pass_question : NULL, session};
    session->survey = BUF_INIT(SURVEY_MAX);
    *agent = (struct agent){.tools = session->kit.tools.offered,
                            .shell = &session->shell,
                            .command_timeout_ms = settings->command_timeout_ms,
                            .reviewer = review_reviewer(&session->review),
                            .replacer = {replace_sandbox, session},
                            .checkpointer = checkpoints_checkpointer(&session->checkpoints),
                            .sink = sink,
                            .max_turns = settings->max_turns};
    history_init(&agent->history, briefing_system_prompt(settings));
}

enum status session_check(struct session *session, const struct settings *settings,
                          struct event_sink sink, const struct cancel *cancel, struct err *e) {
    struct agent *agent = &session->agent;
    const struct notifier *notifier = &session->notifier;

    assemble(session, settings, sink);
    if (project_resolve(settings, notifier, &session->project, e) < 0 ||
        review_init(&session->review, settings, notifier, e) < 0 ||
        kit_prepare(&session->kit, settings, &session->project, notifier, agent, e) < 0 ||
        attachments_read(&session->attachments, settings, &session->project, notifier, cancel, e) <
            0) {
        return status_of_failure(e->code, STATUS_USAGE_ERROR);
    }
    session->review.checkpointer = agent->checkpointer;
    enum status status = archive_open(session, settings, cancel, e);
    if (status == STATUS_DONE &&
        ((session->archive.past && copying_check_past(&session->project, session->id, e) < 0) ||
         checkpoints_init(&session->checkpoints, settings, &session->project, session->id, notifier,
                          e) < 0 ||
         patch_file_open(&session->patch, settings, &session->project, e) < 0)) {
        return STATUS_USAGE_ERROR;
    }
    return status;
}

struct starting {
    struct session *session;
    const struct cancel *cancel;
};

/* Loading libcurl takes about as long as starting a native sandbox, so the two go side by side. */
static int start_side_by_side(struct hand *hand, void *context, struct err *e) {
    const struct starting *starting = context;

    if (hand->is_caller) {
        return start_sandbox(starting->session, starting->cancel, e);
    }
    http_load(e); /* asked again, it says how that went */
    return 0;
}

static enum status start(struct session *session, const struct cancel *cancel, struct err *e) {
    static atomic_bool has_started_one;
    unsigned threads = atomic_exchange(&has_started_one, true) ? 1 : 2;
    struct agent *agent = &session->agent;

    agent->model->brake = session->brake;
    session->checkpoints.has_commands = agent->sink.has_commands;
    checkpoints_start(&session->checkpoints,
                      session->archive.past ? CHECKPOINTS_RESUMED : CHECKPOINTS_NEW);
    if (crew_run(0, threads, start_side_by_side, &(struct starting){session, cancel}, e) < 0) {
        return setup_status(e->code);
    }
    if (http_load(e) < 0) {
        return STATUS_MODEL_ERROR;
    }
    enum status status =
        kit_complete(&session->kit, &session->project, session->sandbox, agent, cancel, e);
    if (status != STATUS_DONE) {
        return status;
    }
    if (archive_attach(session, e) < 0) {
        return STATUS_STORE_ERROR;
    }
    const struct started *started = &session->sandbox->started;
    EMIT(&agent->sink, EVENT_START,
         .start = &(struct event_start){
             session->id, agent->model->name, started->runtime, started->image,
             session->project.path, session->project.mount,
             network_summary(project_network(&session->project, session->sandbox),
                             agent->sink.ask != NULL)});
    return STATUS_DONE;
}

enum status session_open(struct session *session, const struct settings *settings,
                         struct event_sink sink, const struct cancel *cancel, struct err *e) {
    enum status status = session_check(session, settings, sink, cancel, e);
    if (status != STATUS_DONE) {
        return status;
    }
    /* A dry run tells whether a server is known, and disturbs none that the user has named. */
    bool skips_model = settings->dry_run && settings->base_url;
    if (!skips_model &&
        client_open(settings, &session->notifier, cancel, &session->agent.model, e) < 0) {
        return status_of_failure(e->code, STATUS_MODEL_ERROR);
    }
    return settings->dry_run ? STATUS_DONE : start(session, cancel, e);
}

/* What stands before a prompt. Its own attachments come last, so that a rewind takes them too. */
static int tell_preface(struct session *session, struct err *e) {
    struct agent *agent = &session->agent;

    if (attachments_tell(&session->attachments, agent, e) < 0) {
        return e->code;
    }
    if (session->survey.len > 0) {
        struct message survey = {ROLE_USER, buf_take(&session->survey), .mark = MARK_SURVEY};
        if (agent_tell(agent, &survey, e) < 0) {
            return e->code;
        }
    }
    return attachments_tell(&session->enclosures, agent, e);
}

/* The first failure is the outcome, and a later one is still worth knowing. */
static void add_failure(struct session *session, struct outcome *outcome, const struct err *e) {
    if (outcome->status != STATUS_DONE) {
        notify(&session->notifier, NOTICE_INFO, "%s", e->msg);
        return;
    }
    outcome->error = *e;
    outcome->status = e->code == SANDBOX_LOST ? STATUS_SANDBOX_ERROR
                                              : status_of_failure(e->code, STATUS_STORE_ERROR);
}

static enum status begin_turn(struct session *session, const struct cancel *cancel, struct err *e) {
    SCOPED(buf) struct buf news = BUF_INIT(SURVEY_MAX);

    if (checkpoints_begin_turn(&session->checkpoints, session->archive.messages, &news, cancel, e) <
        0) {
        return status_of_failure(e->code, STATUS_SANDBOX_ERROR);
    }
    if (news.len > 0 &&
        agent_tell(&session->agent, &(struct message){ROLE_USER, buf_take(&news)}, e) < 0) {
        return STATUS_STORE_ERROR;
    }
    return tell_preface(session, e) < 0 ? STATUS_STORE_ERROR : STATUS_DONE;
}

void session_ask(struct session *session, const char *prompt, const struct cancel *cancel,
                 struct outcome *outcome) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX / 2); /* each part has had its own limit */
    struct err failure;

    buf_add_text(&text, prompt);
    review_brief(&session->review, &text);
    archive_begin(&session->archive, prompt, cancel);
    outcome->status = begin_turn(session, cancel, &outcome->error);
    attachments_drop(&session->enclosures);
    if (outcome->status == STATUS_DONE) {
        agent_run(&session->agent, buf_text(&text), cancel, outcome);
        kit_explain(&session->kit, session->agent.model, outcome);
    }
    if (checkpoints_end_turn(&session->checkpoints, cancel, &failure) < 0) {
        add_failure(session, outcome, &failure);
    }
    archive_end(&session->archive, outcome);
}

void session_end(struct session *session, const struct cancel *cancel, struct outcome *outcome) {
    struct err failure;

    servers_stop(&session->kit.servers, true);
    if (session->sandbox && checkpoints_finish(&session->checkpoints, cancel, &failure) < 0) {
        add_failure(session, outcome, &failure);
    }
    sandbox_end(session->sandbox);
    if (session->sandbox &&
        patch_file_write(&session->patch, &session->checkpoints, &failure) < 0) {
        add_failure(session, outcome, &failure);
    }
}

void session_drop(struct session *session) {
    kit_drop(&session->kit);
    patch_file_drop(&session->patch);
    checkpoints_drop(&session->checkpoints);
    sandbox_stop(session->sandbox);
    if (session->agent.model) {
        session->agent.model->free(session->agent.model);
    }
    agent_drop(&session->agent);
    shell_drop(&session->shell);
    review_drop(&session->review);
    attachments_drop(&session->attachments);
    attachments_drop(&session->enclosures);
    archive_drop(&session->archive);
    logbook_drop(&session->logbook);
    project_drop(&session->project);
    buf_drop(&session->survey);
    *session = (struct session){0};
    process_await_starts();
}
