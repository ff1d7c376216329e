#include <inttypes.h>

#include "core/utf8.h"
#include "tools/listing.h"

static void show(const char *prefix, const struct entry *entry, struct buf *out) {
    buf_printf(out, "%s%s:%" PRIu64 ":%s", prefix, entry->path, entry->number,
               entry->cut_before ? "[line cut] " : "");
    utf8_repair(out, entry->text);
    buf_add_text(out, entry->cut_after ? " [line cut; read_file has it all]" : "");
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    struct search_request search = {.path = json_get_text(arguments, "path"),
                                    .regex = json_get_text(arguments, "pattern"),
                                    .glob = json_get_text(arguments, "glob"),
                                    .entries_max = 200,
                                    .text_max = (uint32_t)MIN(400, tool_output_bytes(context) / 8)};

    return listing_run(context,
                       (struct listing){OPERATION_GREP, search, show, "no matches",
                                        "narrow the pattern, the path or the glob"},
                       out, e);
}

const struct tool tool_grep = {
    "grep",
    "Search file contents for a regular expression. Skips git-ignored and binary files.",
    {
        {"pattern", PARAMETER_TEXT, true, NULL},
        {"path", PARAMETER_TEXT, false, "file or folder"},
        {"glob", PARAMETER_TEXT, false, "only files like this, such as *.py"},
    },
    run,
    .is_read_only = true,
};
