#include "core/mem.h"
#include "sandbox/files.h"
#include "tools/tool.h"

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    SCOPED(mem) char *path = shell_resolve(context->shell, json_get_text(arguments, "path"));
    struct span content = json_get_span(arguments, "content");

    if (sandbox_write(context->shell->sandbox, path, content, context->cancel, e) < 0) {
        return e->code;
    }
    buf_printf(out, "Wrote %zu bytes to %s", content.len, path);
    return 0;
}

const struct tool tool_write_file = {
    "write_file",
    "Create or overwrite a file. Missing folders are made.",
    {
        {"path", PARAMETER_TEXT, true, NULL},
        {"content", PARAMETER_CONTENT, true, NULL},
    },
    run,
    .writes_path = true,
};
