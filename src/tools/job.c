/*
 * job: makes sense of what the model asked for. job_visit.c does it.
 */
#include <inttypes.h>

#include "tools/job_visit.h"
#include "tools/keys.h"

#define INPUT_MAX MIB

/* A terminal that edits lines drops what a longer one has beyond this, without a word. */
#define TERMINAL_LINE_MAX 4095

static const struct {
    enum job_action action;
    const char *names[9];
} actions[] = {
    {JOB_READ, {"read", "output", "status", "check", "poll", "log", "logs", "get"}},
    {JOB_SEND, {"send", "write", "input", "type", "stdin", "send_input"}},
    {JOB_WAIT, {"wait", "join"}},
    {JOB_STOP, {"stop", "kill", "terminate", "cancel"}},
};

static int find_action(struct span name, enum job_action *out, struct err *e) {
    for (size_t i = 0; i < COUNT(actions); i++) {
        for (const char *const *known = actions[i].names; *known; known++) {
            if (span_is_nocase(name, *known)) {
                *out = actions[i].action;
                return 0;
            }
        }
    }
    return err_set(e, -EINVAL,
                   "action must be read, send, wait, stop or list. To start a job, call bash with "
                   "background=true");
}

/* With no id, a job that is the only one is meant. */
static int find_job(struct jobs *jobs, const json_t *arguments, struct job_entry **out,
                    struct err *e) {
    SCOPED(buf) struct buf ids = BUF_INIT(768);
    bool has_id = json_object_get(arguments, "id") != NULL;
    uint64_t id = json_get_count(arguments, "id");

    *out = !has_id && jobs->count == 1 ? jobs->entries : jobs_find(jobs, id);
    if (*out) {
        return 0;
    }
    for (size_t i = 0; i < jobs->count; i++) {
        buf_printf(&ids, "%s%" PRIu64, i > 0 ? ", " : "", jobs->entries[i].id);
    }
    if (jobs->count == 0) {
        return err_set(e, -ESRCH,
                       "there are no jobs. To start one, call bash with background=true");
    }
    return has_id ? err_set(e, -ESRCH, "there is no job %" PRIu64 ". The jobs are %s", id,
                            buf_text(&ids))
                  : err_set(e, -EINVAL, "id is missing. The jobs are %s", buf_text(&ids));
}

/* Those that run are always shown, and the others, newest first, while there is room. */
static void list(const struct tool_context *context, struct buf *out) {
    struct jobs *jobs = &context->shell->jobs;
    size_t left_out = 0;

    for (size_t i = jobs->count; i-- > 0;) {
        struct job_entry *entry = &jobs->entries[i];
        struct job_state state = job_look(entry->job);
        if (state.ended && out->len >= tool_output_bytes(context) / 2) {
            left_out++;
            continue;
        }
        buf_printf(out, "job %" PRIu64 " (%s) ", entry->id, entry->title);
        job_add_state(entry, state, out);
        buf_add_char(out, '\n');
    }
    if (jobs->count == 0) {
        buf_add_text(out, "[there are no jobs]");
    } else if (left_out > 0) {
        buf_printf(out, "[and %zu more that have ended]", left_out);
    }
}

static bool has_overlong_line(struct span keys) {
    for (struct span line; span_split(&keys, '\r', &line);) {
        if (line.len > TERMINAL_LINE_MAX) {
            return true;
        }
    }
    return false;
}

static int send_input(const struct tool_context *context, struct job_errand errand,
                      struct span input, struct buf *out, struct err *e) {
    SCOPED(buf) struct buf keys = BUF_INIT(INPUT_MAX);

    keys_add(&keys, input);
    errand.text = buf_span(&keys);
    if (keys.overflowed || has_overlong_line(errand.text)) {
        return err_set(e, -E2BIG,
                       "nothing was sent: a terminal takes %d bytes a line, and %zu MiB in all. "
                       "Put the text in a file",
                       TERMINAL_LINE_MAX, INPUT_MAX / MIB);
    }
    return job_visit(context, errand, out, e);
}

static int dispatch(const struct tool_context *context, const json_t *arguments, struct buf *out,
                    struct err *e) {
    struct span action = span_trim(json_get_span(arguments, "action"));
    struct span input = json_get_span(arguments, "input");
    struct job_errand errand = {.limit_ms = context->command_timeout_ms};
    uint64_t seconds = 0;

    if (span_is_nocase(action, "list")) {
        list(context, out);
        return 0;
    }
    if (find_action(action, &errand.action, e) < 0 ||
        find_job(&context->shell->jobs, arguments, &errand.entry, e) < 0) {
        return e->code;
    }
    if (errand.action == JOB_SEND) {
        return send_input(context, errand, input, out, e);
    }
    if (errand.action == JOB_WAIT && span_number(span_trim(input), 10, &seconds) && seconds > 0) {
        errand.limit_ms = (int64_t)MIN(seconds, INT32_MAX) * 1000;
    } else if (input.len > 0 && errand.action != JOB_STOP) {
        buf_add_text(out, "[the input was not typed; only send does that]\n");
    }
    return job_visit(context, errand, out, e);
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    int r = dispatch(context, arguments, out, e);

    job_add_news(context, out);
    return r;
}

/* The job may be a shell. */
static const char *acts_as(const json_t *arguments) {
    enum job_action action = JOB_READ;

    find_action(span_trim(json_get_span(arguments, "action")), &action, &(struct err){0});
    return action == JOB_SEND ? "bash" : NULL;
}

const struct tool tool_job = {
    "job",
    "Work with a job that bash started in the background. Returns its new output.",
    {
        {"id", PARAMETER_COUNT, false, NULL},
        {"action", PARAMETER_TEXT, true, "read, send, wait, stop or list"},
        {"input", PARAMETER_CONTENT, false, "to send: a line, or a key such as ^C or ^D"},
    },
    run,
    .keeps_own_time = true,
    .acts_as = acts_as,
};
