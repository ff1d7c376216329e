#include "tools/command.h"

#include <sys/mman.h>

#include "core/fd.h"
#include "tools/bash.h"
#include "tools/capture.h"

#define CANCEL_GRACE_MS 100

/* Returns a descriptor from which they can be read. */
static int stage_arguments(const json_t *arguments, struct err *e) {
    SCOPED(buf) struct buf line = BUF_INIT(WIRE_MESSAGE_MAX);
    SCOPED(fd) int fd = memfd_create("arguments", MFD_CLOEXEC);

    if (!json_write(&line, arguments) || !buf_add_char(&line, '\n')) {
        return err_set(e, -E2BIG, "the arguments are too large");
    }
    if (fd < 0 || fd_write_all(fd, buf_span(&line)) < 0 || lseek(fd, 0, SEEK_SET) < 0) {
        return err_sys(e, "pass on the arguments");
    }
    return fd_take(&fd);
}

static int on_output(void *capture, bool is_stderr, struct span bytes, struct err *e) {
    (void)is_stderr;
    (void)e;
    capture_add(capture, bytes);
    return 0;
}

static int judge(const struct extension *extension, const struct exec_result *result,
                 int64_t timeout_ms, struct err *e) {
    const struct exec_reply *reply = &result->reply;

    if (reply->timed_out) {
        return err_set(e, -ETIMEDOUT, "%s timed out after %g s and was killed", extension->name,
                       (double)timeout_ms / 1000);
    }
    return reply->status == 0
               ? 0
               : err_set(e, -EIO, "%s ended with exit status %u%s%.200s", extension->name,
                         reply->status, *reply->exhausted ? "; " : "", reply->exhausted);
}

/* It starts from a shell of its own, so that it does the same wherever the model has wandered. */
static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    const struct extension *extension = context->tool->data;
    int64_t timeout_ms =
        extension->timeout_ms ? extension->timeout_ms : context->command_timeout_ms;
    SCOPED(capture) struct capture capture = CAPTURE_INIT(tool_output_bytes(context));
    SCOPED(exec_result) struct exec_result result = {0};
    SCOPED(fd) int input = stage_arguments(arguments, e);
    SCOPED(shell) struct shell shell;

    shell_init(&shell, context->shell->sandbox);
    struct exec exec = {
        .request = {extension->argv, extension->script, shell.cwd, shell.env, (uint64_t)timeout_ms,
                    .has_input = true, .merge_stderr = true},
        .output = {on_output, &capture},
        .input_fd = input,
        .grace_ms = CANCEL_GRACE_MS,
    };
    int r = input < 0 ? input : sandbox_exec(shell.sandbox, &exec, &result, context->cancel, e);
    capture_render(&capture, "", out);
    bash_add_mishaps(context, &result.mishaps, out);
    return r < 0 ? r : judge(extension, &result, timeout_ms, e);
}

struct tool command_tool(const struct extension *extension) {
    return (struct tool){
        extension->name,
        extension->description,
        .run = run,
        .keeps_own_time = true,
        .schema = extension->schema ? json_incref(extension->schema)
                                    : json_pack("{s:s, s:{}}", "type", "object", "properties"),
        .data = (void *)extension,
    };
}
