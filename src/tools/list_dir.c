#include "base/text.h"
#include "tools/listing.h"

static void show(const char *prefix, const struct entry *entry, struct buf *out) {
    (void)prefix;
    buf_add_text(out, entry->path);
    if (entry->kind == ENTRY_FOLDER) {
        buf_add_char(out, '/');
    } else if (entry->kind == ENTRY_LINK) {
        buf_printf(out, " -> %.*s", SPAN_ARG(entry->text));
    } else if (entry->kind == ENTRY_FILE) {
        buf_printf(out, " (%s)", TEXT_SIZE(entry->number));
    }
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    struct search_request search = {.path = json_get_text(arguments, "path"), .entries_max = 500};

    return listing_run(context,
                       (struct listing){OPERATION_LIST, search, show, "the folder is empty",
                                        "use glob to find the others"},
                       out, e);
}

const struct tool tool_list_dir = {
    "list_dir", "List a folder.",     {{"path", PARAMETER_TEXT, false, NULL}},
    run,        .is_read_only = true,
};
