#include "tools/listing.h"

#include "core/mem.h"

/* For "src/" it is "src/" before a file in there, and "src" where that is the file itself. */
static char *make_prefix(const char *given, const struct entry *entry) {
    struct span path = span_of(given);

    while (span_skip(&path, "./")) {
    }
    if (path.len == 0 || span_is(path, ".")) {
        return xstrdup("");
    }
    return xasprintf("%s%s", path.ptr, *entry->path && !span_ends(path, "/") ? "/" : "");
}

int listing_run(const struct tool_context *context, struct listing listing, struct buf *out,
                struct err *e) {
    const char *given = listing.search.path;
    SCOPED(mem) char *path = shell_resolve(context->shell, given);
    SCOPED(entries) struct entries entries = {0};
    size_t shown = 0;

    listing.search.path = path;
    if (sandbox_search(context->shell->sandbox, listing.operation, listing.search, &entries,
                       context->cancel, e) < 0) {
        return e->code;
    }
    for (; shown < entries.count; shown++) {
        const struct entry *entry = &entries.items[shown];
        SCOPED(mem) char *prefix = make_prefix(given, entry);
        size_t before = out->len;
        listing.show(prefix, entry, out);
        if (shown > 0 && out->len >= tool_output_bytes(context)) {
            buf_truncate(out, before);
            break;
        }
        buf_add_char(out, '\n');
    }
    if (entries.count == 0) {
        buf_printf(out, "[%s]", listing.if_none);
    } else if (entries.more || shown < entries.count) {
        buf_printf(out, "[only the first %zu are shown; %s]", shown, listing.if_more);
    }
    return 0;
}
