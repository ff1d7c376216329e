#include "core/mem.h"
#include "tools/listing.h"

static void show(const char *prefix, const struct entry *entry, struct buf *out) {
    buf_printf(out, "%s%s%s", prefix, entry->path, entry->kind == ENTRY_FOLDER ? "/" : "");
}

/* The folders in front of the first wildcard, with their last slash. The search starts there,
 * which makes "/etc/..." and "../..." work, and a folder that is ignored but asked for by name. */
static struct span plain_folders(const char *pattern) {
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "*?[{\\"));
    return (struct span){pattern, slash ? (size_t)(slash + 1 - pattern) : 0};
}

static int run(const struct tool_context *context, const json_t *arguments, struct buf *out,
               struct err *e) {
    const char *pattern = json_get_text(arguments, "pattern");
    const char *base = *pattern == '/' ? "" : json_get_text(arguments, "path");
    struct span folders = plain_folders(pattern);
    bool joins = *base && folders.len > 0 && !span_ends(span_of(base), "/");
    SCOPED(mem) char *path = xasprintf("%s%s%.*s", base, joins ? "/" : "", SPAN_ARG(folders));
    const char *rest = pattern[folders.len] ? pattern + folders.len : "*";
    SCOPED(mem) char *glob = xasprintf("%s%s", folders.len > 0 ? "./" : "", rest);
    struct search_request search = {.path = path, .glob = glob, .entries_max = 500};

    return listing_run(context,
                       (struct listing){OPERATION_GLOB, search, show, "no matches",
                                        "narrow the pattern or the path"},
                       out, e);
}

const struct tool tool_glob = {
    "glob",
    "Find files by name, such as *.py or src/**/*.{c,h}. Skips git-ignored files.",
    {
        {"pattern", PARAMETER_TEXT, true, NULL},
        {"path", PARAMETER_TEXT, false, "folder to search"},
    },
    run,
    .is_read_only = true,
};
