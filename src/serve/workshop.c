#include "serve/workshop.h"

#include "core/file.h"
#include "core/mem.h"
#include "serve/placard.h"
#include "session/pathmap.h"
#include "session/replacement.h"
#include "session/shelves.h"

#define NEWS_MAX (8 * KIB)
#define LINES_MAX 10 /* of cures, and of remarks */

/* What the sandbox has to say. Only a sole chore runs commands, and so has records of the gate. */

static void hear_notice(void *context, const struct notice *notice) {
    struct workshop *workshop = context;
    struct chore *chore = workshop->sole;

    workshop->log.notify(workshop->log.context, notice);
    if (!chore) {
        return;
    }
    EMIT(&chore->sink, EVENT_NOTICE, .notice = notice);
    if (chore->takes_remarks && notice->kind == NOTICE_INFO && chore->remarks.count < LINES_MAX) {
        strv_add(&chore->remarks, notice->text);
    }
}

static void log_record(void *context, const struct gate_record *record) {
    const struct workshop *workshop = context;

    notify(&workshop->log, NOTICE_INFO, "%s %s: %s",
           record->outcome == GATE_BLOCKED ? "blocked" : "could not reach", RECORD_TARGET(record),
           record->reason);
}

static int pass_question(void *context, const char *target, const struct cancel *cancel,
                         struct err *e) {
    const struct chore *chore = ((const struct workshop *)context)->sole;

    return chore && chore->sink.ask ? chore->sink.ask(chore->sink.context, target, cancel, e)
                                    : GATE_NOT_NOW;
}

/* In front of the logbook, which passes each target on only once. */
static void hear_record(void *context, const struct gate_record *record) {
    struct workshop *workshop = context;
    struct observer logbook = logbook_observer(&workshop->bare.logbook);
    struct strv *cures = workshop->sole ? &workshop->sole->cures : NULL;

    if (cures && record->outcome == GATE_BLOCKED && *record->cure && cures->count < LINES_MAX &&
        !strv_has(cures, record->cure)) {
        strv_add(cures, record->cure);
    }
    logbook.tell(logbook.context, record);
}

static int hear_question(void *context, const char *target, const struct cancel *cancel,
                         struct err *e) {
    struct observer logbook = logbook_observer(&((struct workshop *)context)->bare.logbook);

    return logbook.ask(logbook.context, target, cancel, e);
}

/* Opening and closing. */

int workshop_open(struct workshop *workshop, const struct settings *settings, struct notifier log,
                  struct cancel ending, struct err *e) {
    struct bare *bare = &workshop->bare;

    *workshop = (struct workshop){
        .log = log, .ending = ending, .turnstile = TURNSTILE_INIT, .news = BUF_INIT(NEWS_MAX)};
    if (bare_prepare(bare, settings, (struct notifier){hear_notice, workshop},
                     (struct observer){log_record, pass_question, workshop}, e) < 0 ||
        toolset_prepare(&workshop->tools, settings, &workshop->skills, e) < 0 ||
        toolset_require_consent(&workshop->tools, settings, NULL, &workshop->consent, e) < 0 ||
        (toolset_wants(settings, SKILL_TOOL_NAME) &&
         shelves_search_host(settings, &bare->project, &log, &workshop->skills, e) < 0)) {
        return e->code;
    }
    workshop->about[false] = placard_write(bare, false);
    workshop->about[true] = placard_write(bare, true);
    return toolset_complete(&workshop->tools, settings, NULL, NULL, e);
}

int workshop_finish(struct workshop *workshop, const struct cancel *cancel, struct err *e) {
    struct bare *bare = &workshop->bare;

    return bare->sandbox ? checkpoints_finish(&bare->checkpoints, cancel, e) : 0;
}

void workshop_drop(struct workshop *workshop) {
    bare_drop(&workshop->bare);
    shell_drop(&workshop->shell);
    toolset_drop(&workshop->tools);
    skills_drop(&workshop->skills);
    consent_drop(&workshop->consent);
    buf_drop(&workshop->news);
    free(workshop->about[false]);
    free(workshop->about[true]);
}

void chore_drop(struct chore *chore) {
    buf_drop(&chore->text);
    json_decref(chore->images);
    strv_drop(&chore->cures);
    strv_drop(&chore->remarks);
}

/* Having a sandbox. */

static void be_alone(struct workshop *workshop, struct chore *chore) {
    turnstile_be_alone(&workshop->turnstile, &chore->ticket);
    workshop->sole = chore;
}

static int start(struct workshop *workshop, struct err *e) {
    struct bare *bare = &workshop->bare;

    if (bare_start(bare, CHECKPOINTS_NEW, &workshop->ending, e) < 0) {
        err_wrap(e, "the sandbox did not start");
        notify(&workshop->log, NOTICE_INFO, "%s", e->msg);
        return e->code;
    }
    shell_init(&workshop->shell, bare->sandbox);
    return 0;
}

/* Leaves news if there is a new sandbox, and fails if there is none that lives. */
static int replace(struct workshop *workshop, struct err *e) {
    struct bare *bare = &workshop->bare;
    struct sandbox *sandbox = NULL;

    *e = workshop->loss;
    if (replacement_start(&bare->project, &bare->checkpoints, &bare->logbook, bare->sandbox,
                          &workshop->ending, &sandbox, e) < 0) {
        return e->code;
    }
    sandbox_stop(bare->sandbox);
    bare->sandbox = sandbox;
    shell_move(&workshop->shell, sandbox);
    buf_clear(&workshop->news);
    buf_printf(&workshop->news, "%s. ", workshop->loss.msg);
    int r = replacement_settle(&bare->project, sandbox, &workshop->news, &workshop->ending, e);
    workshop->loss.code = r;
    workshop->replacements++;
    return r;
}

/* The call fails with the news, since it was meant for the old sandbox. They are kept for the next
 * if nobody is going to read this one's result. */
static int break_news(struct workshop *workshop, struct chore *chore, struct err *e) {
    if (workshop->loss.code < 0 && replace(workshop, e) < 0) {
        return e->code;
    }
    if (cancel_check(&chore->cancel, e) < 0) {
        return e->code;
    }
    err_set(e, SANDBOX_LOST, "the sandbox was replaced, and this call did not finish");
    tool_end_line(&chore->text);
    buf_add(&chore->text, buf_span(&workshop->news));
    buf_clear(&workshop->news);
    return e->code;
}

static bool is_troubled(const struct workshop *workshop) {
    return workshop->loss.code < 0 || workshop->news.len > 0;
}

static int get_ready(struct workshop *workshop, struct chore *chore, struct err *e) {
    if (!chore->tool->is_read_only || !workshop->bare.sandbox || is_troubled(workshop) ||
        workshop->bare.project.applies_itself ||
        consent_is_needed(&workshop->consent, chore->tool, chore->arguments)) {
        be_alone(workshop, chore);
    }
    if (cancel_check(&chore->cancel, e) < 0 ||
        (!workshop->bare.sandbox && start(workshop, e) < 0)) {
        return e->code;
    }
    if (is_troubled(workshop)) {
        return break_news(workshop, chore, e);
    }
    if (chore->replacements != workshop->replacements) {
        return err_set(e, -ESTALE, "not run, because the sandbox was replaced while it waited");
    }
    return cancel_check(&chore->cancel, e);
}

/* Doing a chore. */

/* The caller's other tools know the project by its path on the host. A path as short as /tmp or
 * /app may as well mean that folder inside. */
static json_t *with_path_inside(const struct project *project, const struct chore *chore) {
    struct span given = json_get_span(chore->arguments, "path");
    bool may_be_hosts = !chore->tool->schema && strchr(project->path + 1, '/') &&
                        strlen(given.ptr) == given.len && path_within(given.ptr, project->path) &&
                        !path_within(given.ptr, project->inside);
    SCOPED(mem) char *inside = may_be_hosts ? pathmap_to_inside(project, given.ptr) : NULL;
    json_t *arguments = json_copy(chore->arguments);

    if (inside) {
        json_object_set_new(arguments, "path", json_text_of(inside));
    }
    return arguments;
}

static void pass_output(void *context, struct span output) {
    EMIT(&((const struct chore *)context)->sink, EVENT_TOOL_OUTPUT, .text = output);
}

static int use_tool(struct workshop *workshop, struct chore *chore, const json_t *arguments,
                    struct err *e) {
    SCOPED(buf) struct buf out = BUF_INIT(WORKSHOP_RESULT_MAX / 2);
    struct tool_context context = {.shell = &workshop->shell,
                                   .command_timeout_ms =
                                       workshop->bare.project.settings.command_timeout_ms,
                                   .cancel = &chore->cancel,
                                   .progress = pass_output,
                                   .context = chore,
                                   .follows_to_end = true,
                                   .images = chore->images};

    int r = tools_call(workshop->tools.offered, chore->tool->name, arguments, &context, &out, e);
    buf_add(&chore->text, buf_span(&out));
    return r;
}

static int use_tool_in_turn(struct workshop *workshop, struct chore *chore, const json_t *arguments,
                            struct err *e) {
    struct checkpoints *checkpoints = &workshop->bare.checkpoints;
    const struct checkpointer checkpointer = checkpoints_checkpointer(checkpoints);
    const struct tool *tool = chore->tool;
    SCOPED(mem)
    char *path = tool->writes_path
                     ? shell_resolve(&workshop->shell, json_get_text(arguments, "path"))
                     : NULL;
    struct err later;

    int r = checkpoints_begin_turn(checkpoints, 0, &chore->text, &chore->cancel, e);
    chore->takes_remarks = true;
    if (r == 0 && !tool->is_read_only) {
        r = checkpointer_begin(&checkpointer, path, &chore->cancel, e);
    }
    r = r < 0 ? r : use_tool(workshop, chore, arguments, e);
    checkpointer_end(&checkpointer, &chore->cancel);
    chore->takes_remarks = false; /* the model knows what it has changed */
    if (checkpoints_end_turn(checkpoints, &chore->cancel, &later) < 0 && r == 0) {
        *e = later;
        return e->code;
    }
    return r;
}

static int perform(struct workshop *workshop, struct chore *chore, struct err *e) {
    struct bare *bare = &workshop->bare;
    SCOPED(json) json_t *arguments = with_path_inside(&bare->project, chore);
    SCOPED(json) json_t *edited = NULL;
    struct tool_call call = {.name = (char *)chore->tool->name, .arguments = arguments};

    if (consent_is_needed(&workshop->consent, chore->tool, arguments) &&
        consent_ask(&workshop->consent, &chore->sink, chore->tool, &call, &edited, &chore->cancel,
                    e) < 0) {
        return e->code;
    }
    if (chore->tool->is_read_only && !bare->project.applies_itself) {
        return use_tool(workshop, chore, edited ? edited : arguments, e);
    }
    bare->sandbox->observer =
        (struct observer){hear_record, chore->sink.ask ? hear_question : NULL, workshop};
    int r = use_tool_in_turn(workshop, chore, edited ? edited : arguments, e);
    placard_add_cures(bare, &chore->cures, &chore->text);
    for (size_t i = 0; i < chore->remarks.count; i++) {
        tool_end_line(&chore->text);
        buf_printf(&chore->text, "[hutch: %s]", chore->remarks.items[i]);
    }
    return r;
}

static int attempt(struct workshop *workshop, struct chore *chore, struct err *e) {
    if (turnstile_enter(&workshop->turnstile, &chore->ticket, &chore->cancel, e) < 0 ||
        get_ready(workshop, chore, e) < 0) {
        return e->code;
    }
    int r = perform(workshop, chore, e);
    if (r != SANDBOX_LOST) {
        return r;
    }
    be_alone(workshop, chore);
    if (chore->replacements != workshop->replacements) {
        return get_ready(workshop, chore, e); /* another that shared the loss has seen to it */
    }
    workshop->loss = *e;
    return break_news(workshop, chore, e);
}

void workshop_accept(struct workshop *workshop, struct chore *chore) {
    chore->text = BUF_INIT(WORKSHOP_RESULT_MAX);
    chore->images = json_array();
    chore->replacements = workshop->replacements;
    turnstile_join(&workshop->turnstile, &chore->ticket, chore->tool->is_read_only);
}

void workshop_run(struct workshop *workshop, struct chore *chore) {
    struct err e;

    chore->has_failed = attempt(workshop, chore, &e) < 0;
    if (chore->ticket.is_inside && !chore->ticket.is_shared) {
        workshop->sole = NULL;
    }
    turnstile_leave(&workshop->turnstile, &chore->ticket);
    tool_finish_result(&chore->text, chore->has_failed ? &e : NULL);
}

void workshop_stir(struct workshop *workshop) {
    turnstile_stir(&workshop->turnstile);
}
