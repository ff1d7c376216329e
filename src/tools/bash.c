#include "tools/bash.h"

#include "core/mem.h"
#include "core/utf8.h"
#include "tools/capture.h"

/* How much of a command's output is passed on while it runs. */
#define PROGRESS_MAX (256 * KIB)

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
    if (watch->context->progress && watch->capture.total < PROGRESS_MAX) {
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
                       ? xstrdup("")
                       : xasprintf("; %s is in %.200s",
                                   reply->spill_cut ? "the first part of the output" : "all output",
                                   reply->spill_path);

    capture_render(capture, advice, out);
}

static void render_mishaps(const struct exec_result *result, struct buf *out) {
    for (size_t i = 0; i < result->mishaps.lines.count; i++) {
        tool_end_line(out);
        buf_printf(out, "[network: %s]", result->mishaps.lines.items[i]);
    }
    if (result->mishaps.count > result->mishaps.lines.count) {
        tool_end_line(out);
        buf_printf(out, "[network: and %zu more]",
                   result->mishaps.count - result->mishaps.lines.count);
    }
}

int bash_run(const struct tool_context *context, const char *command, int64_t timeout_ms,
             struct buf *out, uint32_t *status, struct err *e) {
    SCOPED(watch)
    struct watch watch = {context, CAPTURE_INIT(TOOL_OUTPUT_BYTES), BUF_INIT(2 * FRAME_BODY_MAX)};
    SCOPED(exec_result) struct exec_result result = {0};
    struct shell_command run = {command, timeout_ms, TOOL_OUTPUT_BYTES, {on_output, &watch}};

    int r = shell_run(context->shell, &run, &result, context->cancel, e);
    render_output(&watch.capture, &result, out);
    render_mishaps(&result, out);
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
                   "[timed out after %g s and was killed; give a longer timeout, or run it in the "
                   "background with &]",
                   (double)timeout_ms / 1000);
    } else if (*status != 0) {
        tool_end_line(out);
        buf_printf(out, "[exit status %u]", *status);
    }
    return 0;
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    double timeout_s = json_number_value(json_object_get(arguments, "timeout"));
    int64_t timeout_ms =
        timeout_s > 0 ? MAX((int64_t)(MIN(timeout_s, 1e9) * 1000), 1) : context->command_timeout_ms;
    uint32_t status;

    return bash_run(context, json_get_text(arguments, "command"), timeout_ms, out, &status, e);
}

const struct tool tool_bash = {
    "bash",
    "Run a shell command. The directory and exported variables carry over to later calls. There is "
    "no terminal or input. Start servers with &.",
    {
        {"command", PARAMETER_TEXT, true, NULL},
        {"timeout", PARAMETER_COUNT, false, "seconds"},
    },
    run,
    .keeps_own_time = true,
};
