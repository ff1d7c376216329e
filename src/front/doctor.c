#include "front/doctor.h"

#include <unistd.h>

#include "base/signals.h"
#include "config/settings.h"
#include "core/mem.h"
#include "front/probe.h"
#include "front/report.h"
#include "model/client.h"
#include "runtime/native/root.h"
#include "runtime/runtime.h"

#define MODEL_PATIENCE_MS 60000

struct doctor {
    struct console console;
    struct cancel cancel;
    json_t *checks; /* with --json */
};

static void announce(struct doctor *doctor, const char *subject) {
    SCOPED(mem) char *text = xasprintf("%-8s...", subject);
    console_status(&doctor->console, text);
}

/* After a signal every check fails, which says nothing about the machine. */
static bool deliver(struct doctor *doctor, const struct findings *findings) {
    struct err ignored;

    if (cancel_check(&doctor->cancel, &ignored) < 0) {
        return false;
    }
    if (doctor->checks) {
        json_object_set_new(doctor->checks, findings->subject, findings_json(findings));
    } else {
        findings_print(findings, &doctor->console);
    }
    return findings_ok(findings);
}

static bool check_config(struct doctor *doctor, const struct flags *flags,
                         struct settings *settings) {
    struct notifier notifier = {console_notice, &doctor->console};
    SCOPED(findings) struct findings findings = {"config"};
    SCOPED(project) struct project project = {0};
    const struct strv *files = &settings->files;
    struct err e;

    if (settings_load(flags, settings, &e) < 0 ||
        project_resolve(settings, &notifier, &project, &e) < 0) {
        findings_add(&findings, "load", FINDING_FAILED, "%s", e.msg);
    } else if (files->count > 1) {
        findings_add(&findings, "load", FINDING_OK, "%s, then %s", files->items[0],
                     files->items[1]);
    } else {
        findings_add(&findings, "load", FINDING_OK, "%s",
                     files->count > 0 ? files->items[0] : "no files, and none is needed");
    }
    return deliver(doctor, &findings);
}

struct interview {
    struct cancel cancel;
    struct buf choice; /* the model and its server, in the words of whoever chose them */
    bool has_answered;
};

static void interview_drop(struct interview *interview) {
    buf_drop(&interview->choice);
}

static void note_choice(void *context, const struct notice *notice) {
    struct interview *interview = context;
    struct span text = span_of(notice->text);

    if (span_skip(&text, "using ")) {
        buf_clear(&interview->choice);
        buf_add(&interview->choice, text);
    }
}

/* The first word settles it, and a model that reasons may take minutes to finish. */
static void hang_up(void *context, enum stream_part part, struct span text) {
    struct interview *interview = context;

    (void)part;
    (void)text;
    interview->has_answered = true;
    interview->cancel.deadline_ms = clock_now_ms();
}

/* A server's list of models shows neither that the key is good nor that the model takes tools. */
static int ask_model(const struct settings *settings, struct interview *interview, struct err *e) {
    struct notifier notifier = {note_choice, interview};
    struct message question = {ROLE_USER, "Reply with one word: ready"};
    SCOPED(json)
    json_t *tools = json_pack("[{s:s, s:s, s:{s:s, s:{}}}]", "name", "wait", "description",
                              "Does nothing.", "parameters", "type", "object", "properties");
    struct model_request request = {&question, 1, tools, hang_up, interview, &interview->cancel};
    struct model_reply reply = {0};
    struct model *model = NULL;

    if (http_load(e) < 0 || client_open(settings, &notifier, &interview->cancel, &model, e) < 0) {
        return e->code;
    }
    int r = model->complete(model, &request, &reply, e);
    message_drop(&reply.message);
    model->free(model);
    return interview->has_answered ? 0 : r;
}

static bool check_model(struct doctor *doctor, const struct settings *settings) {
    int64_t patience_ms = settings->timeout_ms ? settings->timeout_ms : MODEL_PATIENCE_MS;
    SCOPED(findings) struct findings findings = {"model"};
    SCOPED(interview)
    struct interview interview = {{doctor->cancel.fd, clock_deadline_ms(patience_ms)},
                                  BUF_INIT(2 * KIB)};
    struct err e;

    announce(doctor, findings.subject);
    int r = ask_model(settings, &interview, &e);
    if (r == CANCEL_EXPIRED) {
        findings_add(
            &findings, "answer", FINDING_FAILED,
            "the model gave no answer in %g s. If it is still loading, try again, or allow "
            "more with --timeout",
            (double)patience_ms / 1000);
    } else if (r < 0) {
        findings_add(&findings, "answer", FINDING_FAILED, "%s", e.msg);
    } else {
        findings_add(&findings, "answer", FINDING_OK, "%s", buf_text(&interview.choice));
    }
    return deliver(doctor, &findings);
}

/* A download is shown. The choices that are announced were so when the config was checked. */
static void pass_notice(void *console, const struct notice *notice) {
    if (notice->kind != NOTICE_INFO || ((struct console *)console)->verbose) {
        console_notice(console, notice);
    }
}

static bool check_runtime(struct doctor *doctor, const struct settings *settings) {
    struct notifier notifier = {pass_notice, &doctor->console};
    SCOPED(findings) struct findings findings = {settings->runtime};

    announce(doctor, findings.subject);
    probe_runtime(settings, &notifier, &doctor->cancel, &findings);
    return deliver(doctor, &findings);
}

/* Whether "auto" gives up on Docker depends on how that fails, and only trying tells. */
static bool falls_back(struct doctor *doctor, const struct settings *settings) {
    return probe_starts(settings, &(struct notifier){pass_notice, &doctor->console},
                        &doctor->cancel);
}

/* Returns the name of the one that a conversation would get, or NULL. */
static const char *check_runtimes(struct doctor *doctor, const struct settings *settings) {
    struct settings tried = *settings; /* borrows all */
    bool is_auto = strcmp(settings->runtime, RUNTIME_AUTO) == 0;

    if (!is_auto || (settings->image && strcmp(settings->image, ROOT_HOST) == 0)) {
        tried.runtime = is_auto ? runtime_native.name : settings->runtime;
        return check_runtime(doctor, &tried) ? tried.runtime : NULL;
    }
    tried.runtime = runtime_docker.name;
    bool has_docker = check_runtime(doctor, &tried);

    /* It is worth knowing what else would work, but not at the price of a second download. */
    tried.oci_runtime = tried.gpus = NULL;
    if (has_docker) {
        tried.image = tried.dockerfile = NULL;
    }
    tried.runtime = runtime_native.name;
    bool has_native = check_runtime(doctor, &tried);

    if (has_docker) {
        return runtime_docker.name;
    }
    return has_native && falls_back(doctor, settings) ? runtime_native.name : NULL;
}

static void print_verdict(struct doctor *doctor, bool has_config, bool has_model,
                          const char *runtime) {
    SCOPED(mem)
    char *text = !has_config ? xstrdup("\nNot ready: all else depends on the settings.\n")
                 : has_model && runtime
                     ? xasprintf("\nReady: a conversation would run in the %s sandbox.\n", runtime)
                     : xasprintf("\nNot ready: a conversation would have %s%s%s.\n",
                                 has_model ? "" : "no model", has_model || runtime ? "" : " and ",
                                 runtime ? "" : "no sandbox that fits the settings");

    console_write(&doctor->console, STDOUT_FILENO, STYLE_PLAIN, span_of(text));
}

int doctor_run(const struct flags *flags, const struct settings *asked) {
    SCOPED(json) json_t *checks = asked->json ? json_object() : NULL;
    SCOPED(settings) struct settings settings = SETTINGS_INIT;
    struct doctor doctor = {
        console_open(asked->verbose), {signals_watch_endings(), CLOCK_NEVER}, checks};

    bool has_config = check_config(&doctor, flags, &settings);
    bool goes_on = has_config && !asked->dry_run;
    bool has_model = goes_on && check_model(&doctor, &settings);
    const char *runtime = goes_on ? check_runtimes(&doctor, &settings) : NULL;
    bool ready = has_model && runtime;

    console_end_line(&doctor.console, STDERR_FILENO);
    int signal_number = signals_take(doctor.cancel.fd);
    if (checks) {
        SCOPED(json)
        json_t *report =
            json_pack("{s:b, s:s?, s:O}", "ready", ready, "runtime", runtime, "checks", checks);
        report_print(report);
    } else if (!signal_number && !asked->dry_run) {
        print_verdict(&doctor, has_config, has_model, runtime);
    }
    return signal_number ? 128 + signal_number : !(asked->dry_run ? has_config : ready);
}
