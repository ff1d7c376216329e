#include "session/aside.h"

#include "base/text.h"
#include "core/mem.h"
#include "sandbox/files.h"
#include "tools/bash.h"

#define REPORT_BYTES_MAX (16 * TOOL_OUTPUT_BYTES)

/* For the model to read before the next prompt, whatever becomes of that. */
static void leave_note(struct session *session, const char *text) {
    attachments_note(&session->attachments, text, session->project.asked);
}

/* `e` holds the loss. */
static int replace(struct session *session, const struct cancel *cancel, struct err *e) {
    const struct replacer *replacer = &session->agent.replacer;
    SCOPED(buf) struct buf news = BUF_INIT(REPORT_BYTES_MAX);

    buf_add_text(&news, "Your sandbox was lost between two prompts. ");
    size_t lead = news.len;
    int r = replacer->replace(replacer->context, &news, cancel, e);
    if (news.len > lead) {
        leave_note(session, buf_text(&news));
    }
    return r;
}

int aside_revive(struct session *session, const struct cancel *cancel, struct err *e) {
    SCOPED(entries) struct entries none = {0};

    int r = sandbox_search(session->sandbox, OPERATION_LIST, (struct search_request){.path = "/"},
                           &none, cancel, e);
    return r == SANDBOX_LOST ? replace(session, cancel, e) : cancel_is_cause(r) ? r : 0;
}

/* The work's own failure comes first. That of a lost sandbox is cured, and still returned. */
static int lend(struct session *session, int (*work)(void *context, struct err *e), void *context,
                const struct cancel *cancel, struct err *e) {
    struct err later;

    if (checkpoints_lend(&session->checkpoints, cancel, e) < 0) {
        return e->code;
    }
    int r = work(context, e);
    if (checkpoints_reclaim(&session->checkpoints, cancel, r < 0 ? &later : e) < 0 && r == 0) {
        r = e->code;
    }
    return r;
}

int aside_lend(struct session *session, int (*work)(void *context, struct err *e), void *context,
               const struct cancel *cancel, struct err *e) {
    if (aside_revive(session, cancel, e) < 0) {
        return e->code;
    }
    int r = lend(session, work, context, cancel, e);
    leave_note(session, "The user has had a shell of their own in your sandbox, and may have "
                        "changed files. Read a file again before you edit it.");
    return r == SANDBOX_LOST ? replace(session, cancel, e) : r;
}

struct errand {
    struct session *session;
    const char *command;
    struct tool_call call;
    const struct cancel *cancel;
};

static void pass_output(void *context, struct span output) {
    const struct errand *errand = context;

    EMIT(&errand->session->agent.sink, EVENT_TOOL_OUTPUT, .text = output, .call = &errand->call);
}

/* It has no time limit of its own, since the user is there to stop it. */
static int run_errand(void *context, struct err *e) {
    struct errand *errand = context;
    struct session *session = errand->session;
    SCOPED(buf) struct buf report = BUF_INIT(REPORT_BYTES_MAX);
    struct tool_context tool = {
        .shell = &session->shell,
        .cancel = errand->cancel,
        .progress = pass_output,
        .context = errand,
        .follows_to_end = session->agent.sink.follows_to_end,
        .output_bytes = tool_output_bytes_for(session->agent.model->window_tokens),
    };
    uint32_t status;

    EMIT(&session->agent.sink, EVENT_TOOL_CALL, .call = &errand->call);
    int r = bash_run(&tool, errand->command, 0, &report, &status, e);
    tool_finish_result(&report, r < 0 ? e : NULL);
    EMIT(&session->agent.sink, EVENT_TOOL_RESULT, .text = buf_span(&report), .call = &errand->call,
         .is_error = r < 0);
    tool_end_line(&report);
    SCOPED(mem)
    char *note = xasprintf("The user ran a command in your shell:\n<command>\n%s\n</command>\n"
                           "<output>\n%s</output>",
                           errand->command, buf_text(&report));
    leave_note(session, note);
    return sandbox_is_fatal(r) ? r : 0;
}

/* One that meets a lost sandbox is not run in the next, which has another directory. */
int aside_run(struct session *session, const char *command, const struct cancel *cancel,
              struct err *e) {
    SCOPED(json) json_t *arguments = json_pack("{s:o}", "command", json_text_of(command));
    char id[sizeof ASIDE_CALL_PREFIX "123456789"] = ASIDE_CALL_PREFIX, name[] = "bash";
    struct errand errand = {session, command, {id, name, arguments}, cancel};

    if (span_trim(span_of(command)).len == 0) {
        return err_set(e, -EINVAL, "write a command after the !, as in: !git status");
    }
    if (network_check_kept_out(&session->project.spec.gate, "the command", command, e) < 0) {
        return e->code;
    }
    text_random_id(id + strlen(id), sizeof id - strlen(id));
    int r = lend(session, run_errand, &errand, cancel, e);
    return r == SANDBOX_LOST ? replace(session, cancel, e) : r;
}

int aside_attach(struct session *session, const char *name, struct span bytes, struct err *e) {
    return attachments_add(&session->enclosures, name, bytes, session->project.asked,
                           &session->notifier, e);
}

void aside_forget(struct session *session) {
    attachments_drop(&session->enclosures);
}
