#include "tools/bash.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "tools/capture.h"
#include "tools/job_visit.h"

struct watch {
    const struct tool_context *context;
    struct capture capture;
    struct buf unshown; /* the first bytes of a character */
};

static void watch_drop(struct watch *watch) {
    capture_drop(&watch->capture);
    buf_drop(&watch->unshown);
}

static int on_output(void *context, bool is_stderr, struct span bytes, struct err *e) {
    struct watch *watch = context;

    (void)is_stderr;
    (void)e;
    if (watch->context->progress &&
        (watch->context->follows_to_end || watch->capture.total < BASH_PROGRESS_MAX)) {
        buf_add(&watch->unshown, bytes);
        struct span whole = buf_span(&watch->unshown);
        whole.len -= utf8_unfinished(whole);
        buf_consume(&watch->unshown, whole.len);
        watch->context->progress(watch->context->context, whole);
    }
    capture_add(&watch->capture, bytes);
    return 0;
}

static void render_output(const struct capture *capture, const struct exec_result *result,
                          struct buf *out) {
    const struct exec_reply *reply = &result->reply;
    SCOPED(mem)
    char *advice = !result->ended || !*reply->spill_path
                       ? xstrdup("; filter the output, or send it to a file")
                       : xasprintf("; %s is in %.200s",
                                   reply->spill_cut ? "the first part of the output" : "all output",
                                   reply->spill_path);

    capture_render(capture, advice, out);
}

void bash_add_mishaps(const struct tool_context *context, const struct mishaps *mishaps,
                      struct buf *out) {
    size_t limit = out->len + tool_output_bytes(context) / 4, shown = 0;

    for (; shown < mishaps->lines.count && out->len < limit; shown++) {
        tool_end_line(out);
        buf_printf(out, "[network: %s]", mishaps->lines.items[shown]);
    }
    if (mishaps->count > shown) {
        tool_end_line(out);
        buf_printf(out, "[network: and %zu more]", mishaps->count - shown);
    }
}

int bash_run(const struct tool_context *context, const char *command, int64_t timeout_ms,
             struct buf *out, uint32_t *status, struct err *e) {
    size_t bytes = tool_output_bytes(context);
    SCOPED(watch)
    struct watch watch = {context, CAPTURE_INIT(bytes), BUF_INIT(2 * FRAME_BODY_MAX)};
    SCOPED(exec_result) struct exec_result result = {0};
    struct shell_command run = {command, timeout_ms, bytes, {on_output, &watch}};

    int r = shell_run(context->shell, &run, &result, context->cancel, e);
    render_output(&watch.capture, &result, out);
    bash_add_mishaps(context, &result.mishaps, out);
    if (r < 0) {
        return r;
    }
    *status = result.reply.timed_out ? BASH_STATUS_TIMEOUT : result.reply.status;
    if (*result.reply.exhausted) {
        tool_end_line(out);
        buf_printf(out, "[%.200s]", result.reply.exhausted);
    }
    if (result.reply.timed_out) {
        tool_end_line(out);
        buf_printf(out,
                   "[timed out after %g s and was killed; give a longer timeout, or run it with "
                   "background=true]",
                   (double)timeout_ms / 1000);
    } else if (*status != 0) {
        tool_end_line(out);
        buf_printf(out, "[exit status %u]", *status);
    }
    return 0;
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    const char *command = json_get_text(arguments, "command");
    double timeout_s = json_number_value(json_object_get(arguments, "timeout"));
    int64_t timeout_ms =
        timeout_s > 0 ? MAX((int64_t)(MIN(timeout_s, 1e9) * 1000), 1) : context->command_timeout_ms;
    uint32_t status;

    int r =
        json_is_true(json_object_get(arguments, "background"))
            ? job_visit(context, (struct job_errand){JOB_START, .text = span_of(command)}, out, e)
            : bash_run(context, command, timeout_ms, out, &status, e);
    job_add_news(context, out);
    return r;
}

const struct tool tool_bash = {
    "bash",
    "Run a shell command. The directory and exported variables carry over to later calls.",
    {
        {"command", PARAMETER_TEXT, true, NULL},
        {"timeout", PARAMETER_COUNT, false, "seconds"},
        {"background", PARAMETER_BOOLEAN, false,
         "run as a job: for servers, and programs that need input or a terminal"},
    },
    run,
    .keeps_own_time = true,
};
