#include "session/guides.h"

#include "base/paths.h"
#include "base/text.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "session/pathmap.h"

#define GUIDE_FILE "AGENTS.md"
#define GUIDE_BYTES (32 * KIB)
#define NAMES_BYTES ((size_t)1000)

void guides_drop(struct guides *guides) {
    excerpt_drop(&guides->users);
    excerpt_drop(&guides->projects);
    free(guides->root);
    free(guides->users_path);
    strv_drop(&guides->folders);
}

static int excuse(int code, const struct notifier *notifier, const struct err *e) {
    if (code < 0 && code != -ENOENT && !sandbox_is_fatal(code)) {
        notify(notifier, NOTICE_INFO, "going on without an " GUIDE_FILE ": %s", e->msg);
    }
    return sandbox_is_fatal(code) ? code : 0;
}

static int find_nested(struct guides *guides, const struct sandbox *sandbox,
                       const struct cancel *cancel, struct err *e) {
    SCOPED(entries) struct entries entries = {0};
    struct search_request search = {guides->root, .glob = "*/**/" GUIDE_FILE,
                                    .entries_max = GUIDES_NESTED_MAX};

    int r = excerpt_search(sandbox, OPERATION_GLOB, search, &entries, cancel, e);
    for (size_t i = 0; r == 0 && i < entries.count; i++) {
        struct span path = span_of(entries.items[i].path);
        if (entries.items[i].kind != ENTRY_FOLDER && span_ends(path, "/" GUIDE_FILE) &&
            path.len < PATH_MAX) {
            path.len -= strlen("/" GUIDE_FILE);
            strv_push(&guides->folders, xasprintf("%s/%.*s", guides->root, SPAN_ARG(path)));
        }
    }
    strv_sort(&guides->folders);
    if (entries.more) {
        notify(&sandbox->notifier, NOTICE_INFO, "only the first %d " GUIDE_FILE " in folders count",
               GUIDES_NESTED_MAX);
    }
    return r;
}

int guides_find(struct guides *guides, const struct project *project, const struct sandbox *sandbox,
                const struct cancel *cancel, struct err *e) {
    const struct notifier *notifier = &sandbox->notifier;
    SCOPED(mem) char *own = paths_config();

    guides->users = guides->projects = EXCERPT_INIT(GUIDE_BYTES);
    guides->users_path = xasprintf("%s/" GUIDE_FILE, own);
    excuse(excerpt_from_host(project, guides->users_path, &guides->users, e), notifier, e);
    if (!project->spec.project) {
        return 0;
    }
    guides->root = xstrdup(sandbox->guest.workspace);
    SCOPED(mem) char *path = xasprintf("%s/" GUIDE_FILE, guides->root);
    int r = excerpt_from_sandbox(sandbox, path, cancel, &guides->projects, e);
    return excuse(r, notifier, e) < 0
               ? r
               : excuse(find_nested(guides, sandbox, cancel, e), notifier, e);
}

size_t guides_bytes(const struct guides *guides) {
    return guides->users.text.len + guides->projects.text.len +
           (guides->folders.count > 0 ? NAMES_BYTES : 0);
}

/* Whole lines, where that costs little. Returns how much was added, or -1 if that was all. */
static ssize_t add_text(const struct excerpt *guide, size_t bytes, struct buf *out) {
    struct span text = span_trim(buf_span(&guide->text)), shown = utf8_head(text, bytes);
    bool is_cut = guide->is_cut || shown.len < text.len;
    const char *newline = is_cut ? memrchr(shown.ptr, '\n', shown.len) : NULL;

    if (newline && (size_t)(newline - shown.ptr) > shown.len / 2) {
        shown.len = (size_t)(newline - shown.ptr);
    }
    buf_printf(out, "%.*s\n%s", SPAN_ARG(shown), is_cut ? "[cut here; the file goes on]\n" : "");
    return is_cut ? (ssize_t)shown.len : -1;
}

static void add_guide(const struct excerpt *guide, const char *title, const char *name,
                      size_t bytes, const struct notifier *notifier, struct buf *out) {
    if (span_trim(buf_span(&guide->text)).len == 0) {
        return;
    }
    buf_printf(out, "\n# %s\n", title);
    ssize_t shown = add_text(guide, bytes, out);
    if (shown >= 0) {
        notify(notifier, NOTICE_INFO, "the model is given only the first %s of %s, %s",
               TEXT_SIZE((uint64_t)shown), name,
               bytes < guide->text.len ? "to fit its window; shorten it, or load a larger window"
                                       : "which is the limit; shorten it");
    }
}

static void name_nested(const struct guides *guides, size_t bytes, struct buf *out) {
    SCOPED(buf) struct buf names = BUF_INIT(bytes);

    for (size_t i = 0; i < guides->folders.count; i++) {
        buf_printf(&names, " %s/", guides->folders.items[i] + strlen(guides->root) + 1);
    }
    buf_printf(out,
               "\nThese folders have an " GUIDE_FILE " of their own, to read and follow when you "
               "work there; the nearest wins:%s%s\n",
               buf_text(&names), names.overflowed ? " and more" : "");
}

void guides_describe(const struct guides *guides, size_t bytes, const struct notifier *notifier,
                     struct buf *out) {
    size_t for_names = guides->folders.count > 0 ? MIN(NAMES_BYTES, bytes / 4) : 0;
    size_t for_both = bytes - for_names;
    size_t for_users = for_both - MIN(guides->projects.text.len, for_both / 2);
    SCOPED(mem)
    char *title = xasprintf("The project's instructions, from %s/" GUIDE_FILE,
                            guides->root ? guides->root : "");

    add_guide(&guides->users, "The user's standing instructions", guides->users_path, for_users,
              notifier, out);
    add_guide(&guides->projects, title, "the project's " GUIDE_FILE,
              for_both - MIN(for_users, guides->users.text.len), notifier, out);
    if (guides->folders.count > 0) {
        name_nested(guides, for_names, out);
    }
}

/* False if it is worth another try. */
static bool tell_one(const char *folder, const struct tool_context *context, struct buf *out) {
    SCOPED(excerpt) struct excerpt guide = EXCERPT_INIT(GUIDE_BYTES);
    SCOPED(mem) char *path = xasprintf("%s/" GUIDE_FILE, folder);

    int r = excerpt_from_sandbox(context->shell->sandbox, path, context->cancel, &guide,
                                 &(struct err){0});
    if (r == 0) {
        tool_end_line(out);
        buf_printf(out, "\n[In %s, follow its " GUIDE_FILE ":]\n", folder);
        add_text(&guide, tool_output_bytes(context) / 3, out);
    }
    return !sandbox_is_fatal(r);
}

void guides_tell(struct guides *guides, const struct tool_context *context, const json_t *arguments,
                 struct buf *out) {
    SCOPED(mem) char *absolute = shell_resolve(context->shell, json_get_text(arguments, "path"));
    SCOPED(mem) char *path = pathmap_normal(absolute);
    unsigned now = 1 + context->epoch;

    for (size_t i = 0; path && i < guides->folders.count; i++) {
        const char *rest = path_within(path, guides->folders.items[i]);
        if (rest && atomic_exchange(&guides->told[i], now) != now &&
            strcmp(rest, "/" GUIDE_FILE) != 0 &&
            !tell_one(guides->folders.items[i], context, out)) {
            guides->told[i] = 0;
        }
    }
}
