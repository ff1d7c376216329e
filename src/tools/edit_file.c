#include <inttypes.h>

#include "core/mem.h"
#include "sandbox/files.h"
#include "tools/tool.h"

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    SCOPED(mem) char *path = shell_resolve(context->shell, json_get_text(arguments, "path"));
    struct edit_request edit = {path, json_get_span(arguments, "old_string"),
                                json_get_span(arguments, "new_string"),
                                json_is_true(json_object_get(arguments, "replace_all"))};
    struct edit_reply reply;

    if (sandbox_edit(context->shell->sandbox, edit, &reply, context->cancel, e) < 0) {
        return e->code;
    }
    if (reply.count == 1) {
        buf_printf(out, "Edited %s at line %" PRIu64, path, reply.first_line);
    } else {
        buf_printf(out, "Edited %s in %" PRIu64 " places, the first at line %" PRIu64, path,
                   reply.count, reply.first_line);
    }
    return 0;
}

const struct tool tool_edit_file = {
    "edit_file",
    "Replace text in a file. old_string must match exactly, and only once unless replace_all is "
    "set.",
    {
        {"path", PARAMETER_TEXT, true, NULL},
        {"old_string", PARAMETER_CONTENT, true, NULL},
        {"new_string", PARAMETER_CONTENT, true, NULL},
        {"replace_all", PARAMETER_BOOLEAN, false, NULL},
    },
    run,
    .writes_path = true,
};
