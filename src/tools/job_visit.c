#include "tools/job_visit.h"

#include <inttypes.h>

#include "core/mem.h"
#include "sandbox/vigil.h"
#include "tools/bash.h"
#include "tools/capture.h"

/* Output has settled after this much silence. */
#define QUIET_MS 500
#define QUIET_AT_PROMPT_MS 100

/* Output that never settles is shown this long after it began. */
#define CHATTER_MS 2000

/* Nothing will end a wait for a job that is itself waiting for input. */
#define STUCK_AT_PROMPT_MS 3000

#define STOP_GRACE_MS 2000
#define STOP_PATIENCE_MS 10000

/* How long to wait for the first output. */
static const int64_t patience_ms[] = {[JOB_START] = 2000, [JOB_READ] = 10000, [JOB_SEND] = 3000};

struct visit {
    struct job_errand errand;
    struct vigil vigil;
    struct job_state state;
    size_t old_lines; /* those that were unread before the input, and its echo */
    int64_t began_ms, first_output_ms;
};

static void visit_drop(struct visit *visit) {
    vigil_drop(&visit->vigil);
}

static int type(struct visit *visit, struct err *e) {
    const struct job_entry *entry = visit->errand.entry;
    struct span keys = visit->errand.text;
    struct job_state state = job_look(entry->job);

    visit->old_lines = state.unread_lines;
    for (size_t i = 0; i < keys.len; i++) {
        visit->old_lines += keys.ptr[i] == '\r';
    }
    if (state.ended || !job_type(entry->job, keys)) {
        return err_set(e, -EPIPE, "the input was not sent: job %" PRIu64 " %s", entry->id,
                       state.ended ? "has ended" : "is not reading");
    }
    return 0;
}

static int act(struct visit *visit, struct shell *shell, struct err *e) {
    struct job_errand *errand = &visit->errand;

    if (errand->action == JOB_START) {
        return shell_start_job(shell, errand->text.ptr, &errand->entry, e);
    }
    if (errand->action == JOB_STOP && !job_look(errand->entry->job).ended) {
        errand->entry->is_stopped = true;
        job_stop(errand->entry->job, STOP_GRACE_MS);
    }
    return errand->action == JOB_SEND ? type(visit, e) : 0;
}

static bool has_new_output(const struct visit *visit) {
    const struct job_state *state = &visit->state;

    return (state->unread_lines > visit->old_lines || state->has_unfinished_line) &&
           (visit->errand.action != JOB_SEND || state->output_ms >= visit->began_ms);
}

/* When the visit is over, unless something changes. */
static int64_t due_ms(struct visit *visit) {
    const struct job_state *state = &visit->state;
    int64_t began_ms = visit->began_ms + visit->vigil.asking_ms;

    if (visit->errand.action == JOB_STOP) {
        return began_ms + STOP_PATIENCE_MS;
    }
    if (visit->errand.action == JOB_WAIT) {
        int64_t limit_ms = visit->errand.limit_ms;
        return MIN(limit_ms ? began_ms + limit_ms : CLOCK_NEVER,
                   state->shows_prompt ? MAX(began_ms, state->output_ms) + STUCK_AT_PROMPT_MS
                                       : CLOCK_NEVER);
    }
    if (!has_new_output(visit)) {
        return began_ms + patience_ms[visit->errand.action];
    }
    visit->first_output_ms = MIN(visit->first_output_ms, clock_now_ms());
    return MIN(state->output_ms + (state->shows_prompt ? QUIET_AT_PROMPT_MS : QUIET_MS),
               visit->first_output_ms + CHATTER_MS) +
           visit->vigil.asking_ms;
}

static int linger(struct visit *visit, const struct cancel *cancel, struct err *e) {
    struct job *job = visit->errand.entry->job;

    for (;;) {
        visit->state = job_look(job);
        int64_t deadline_ms = due_ms(visit);
        if (visit->state.ended || clock_now_ms() >= deadline_ms) {
            return vigil_end(&visit->vigil, cancel, e);
        }
        if (vigil_wait(&visit->vigil, job_fd(job), deadline_ms, cancel, e) < 0) {
            return e->code;
        }
    }
}

/* Returns whether there was any. */
static bool add_output(struct job *job, size_t bytes, struct buf *out) {
    SCOPED(buf) struct buf text = BUF_INIT(JOB_UNREAD_MAX);
    SCOPED(mem) char *advice = xasprintf("; the job's log is %s", job_log_path(job));
    uint64_t dropped = job_read(job, &text);
    size_t newest = MIN(bytes, JOB_UNREAD_MAX);
    SCOPED(capture)
    struct capture capture =
        dropped ? (struct capture){BUF_INIT(0), BUF_INIT(newest), dropped} : CAPTURE_INIT(bytes);

    capture_add(&capture, buf_span(&text));
    capture_render(&capture, advice, out);
    return text.len > 0;
}

void job_add_state(struct job_entry *entry, struct job_state state, struct buf *out) {
    entry->is_end_told = state.ended;
    if (!state.ended) {
        buf_add_text(out,
                     state.shows_prompt ? "is running, and seems to wait for input" : "is running");
    } else if (state.failure && state.failure->code == SANDBOX_LOST) {
        buf_add_text(out, "is gone with its sandbox");
    } else if (state.failure) {
        buf_printf(out, "failed: %.200s", state.failure->msg);
    } else if (entry->is_stopped) {
        buf_add_text(out, state.reply->killed ? "ignored SIGTERM and was killed" : "was stopped");
    } else {
        buf_printf(out, "ended with exit status %u%s%.200s", state.reply->status,
                   *state.reply->exhausted ? "; " : "", state.reply->exhausted);
    }
}

static void report(const struct tool_context *context, struct visit *visit, struct buf *out) {
    struct job_entry *entry = visit->errand.entry;
    struct job_state state = job_look(entry->job); /* first, so that no output follows an end */
    bool has_output = add_output(entry->job, tool_output_bytes(context), out);

    bash_add_mishaps(context, &visit->vigil.mishaps, out);
    tool_end_line(out);
    buf_printf(out, "[job %" PRIu64 " ", entry->id);
    job_add_state(entry, state, out);
    if (!state.ended && visit->errand.action == JOB_START) {
        buf_add_text(out, "; use the job tool to read, send, wait or stop");
    } else if (!state.ended && !has_output) {
        buf_add_text(out, "; no new output");
    }
    buf_add_char(out, ']');
}

int job_visit(const struct tool_context *context, struct job_errand errand, struct buf *out,
              struct err *e) {
    SCOPED(visit)
    struct visit visit = {errand, .began_ms = clock_now_ms(), .first_output_ms = CLOCK_NEVER};

    int r = vigil_begin(&visit.vigil, context->shell->sandbox, e);
    if (r == 0 && (r = act(&visit, context->shell, e)) == 0) {
        r = linger(&visit, context->cancel, e);
    }
    const struct err *failure = visit.state.failure;
    if (r == 0 && errand.action == JOB_START && failure) {
        visit.errand.entry->is_end_told = true;
        bash_add_mishaps(context, &visit.vigil.mishaps, out);
        *e = *failure;
        return e->code == -ENOTDIR ? shell_leave_lost_directory(context->shell, e) : e->code;
    }
    if (visit.errand.entry && r != SANDBOX_LOST) {
        report(context, &visit, out);
    }
    return r;
}

void job_add_news(const struct tool_context *context, struct buf *out) {
    struct jobs *jobs = &context->shell->jobs;
    size_t limit = out->len + tool_output_bytes(context) / 4; /* the rest are told next time */

    for (size_t i = 0; i < jobs->count && out->len < limit; i++) {
        struct job_entry *entry = &jobs->entries[i];
        struct job_state state = job_look(entry->job);
        if (state.ended && !entry->is_end_told) {
            tool_end_line(out);
            buf_printf(out, "[job %" PRIu64 " (%s) ", entry->id, entry->title);
            job_add_state(entry, state, out);
            buf_add_text(out, state.unread_lines > 0 || state.has_unfinished_line
                                  ? "; it has unread output]"
                                  : "]");
        }
    }
}
