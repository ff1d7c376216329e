/*
 * Listing folders, and finding files by name or content.
 */
#include <limits.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/utf8.h"
#include "fs/glob.h"
#include "fs/grep.h"
#include "fs/regex.h"
#include "fs/walk.h"
#include "guest/operations.h"

struct search {
    struct search_request request;
    struct search_reply reply;
    struct buf entries;
    uint32_t found;
    int64_t deadline_ms;
    struct glob_set *glob, **excluded;
    struct regex *regex;
    struct buf scratch;
    const char *path; /* of the file being searched */
    void (*examine)(struct search *search, const struct walk_entry *found);
    bool is_flat;
};

static void search_drop(struct search *search) {
    for (size_t i = 0; search->excluded && i < search->request.excluded.count; i++) {
        glob_free(search->excluded[i]);
    }
    free(search->excluded);
    glob_free(search->glob);
    regex_free(search->regex);
    buf_drop(&search->scratch);
    buf_drop(&search->entries);
    search_request_drop(&search->request);
}

static int search_init(struct search *search, struct codec *request, struct err *e) {
    const struct strv *excluded = &search->request.excluded;

    search->entries = BUF_INIT(SEARCH_ENTRIES_BYTES_MAX);
    search->scratch = BUF_INIT(GREP_BUFFER_MAX);
    if (!search_request_code(request, &search->request)) {
        return malformed_request(e);
    }
    search->deadline_ms = clock_deadline_ms((int64_t)search->request.timeout_ms);
    search->excluded = xcalloc(excluded->count, sizeof(struct glob_set *));
    for (size_t i = 0; i < excluded->count; i++) {
        if (glob_compile(excluded->items[i], &search->excluded[i], e) < 0) {
            return e->code;
        }
    }
    return *search->request.glob ? glob_compile(search->request.glob, &search->glob, e) : 0;
}

static bool has_flag(const struct search *search, enum search_flag flag) {
    return search->request.flags & flag;
}

static bool is_over(const struct search *search) {
    return search->found >= search->request.entries_max || search->reply.is_unfinished;
}

static void report(struct search *search, struct entry *entry) {
    size_t before = search->entries.len;

    search->found++;
    if (!entry_code(ENCODE_TO(&search->entries), entry)) {
        buf_truncate(&search->entries, before);
        search->reply.is_unfinished = true;
    }
}

static int send_reply(struct search *search, struct call *call) {
    search->reply.entries = buf_span(&search->entries);
    search_reply_code(ENCODE_TO(&call->reply), &search->reply);
    return 0;
}

static bool is_wanted(const struct search *search, const char *path) {
    return !search->glob ||
           (has_flag(search, SEARCH_PLAIN_DOTS) ? glob_matches_visibly(search->glob, path)
                                                : glob_matches(search->glob, path));
}

static int visit(const struct walk_entry *found, void *context) {
    struct search *search = context;

    if (search->deadline_ms != CLOCK_NEVER && clock_now_ms() > search->deadline_ms) {
        search->reply.is_unfinished = true;
        return WALK_STOP;
    }
    for (size_t i = 0; i < search->request.excluded.count; i++) {
        if (glob_matches(search->excluded[i], found->path)) {
            return WALK_SKIP;
        }
    }
    if (is_wanted(search, found->path)) {
        search->examine(search, found);
    }
    return is_over(search) ? WALK_STOP : search->is_flat ? WALK_SKIP : 0;
}

static void note_unreadable(int code, void *context) {
    struct search *search = context;

    search->reply.unreadable += code != -ENOENT;
}

static int search_folder(struct search *search, struct call *call, struct err *e) {
    const char *root = search->request.path;
    bool sees_all = search->is_flat || has_flag(search, SEARCH_IGNORED);
    struct walk_plan plan = {sees_all ? 0 : WALK_HONOUR_IGNORES, SIZE_MAX, visit, note_unreadable,
                             search};
    SCOPED(fd) int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0) {
        return err_sys(e, "%s", root);
    }
    return walk_open_root(fd, root, &plan, e) < 0 ? e->code : send_reply(search, call);
}

static void list_one(struct search *search, const struct walk_entry *found) {
    struct entry entry = {.path = found->path, .kind = entry_kind_of(DTTOIF(found->type))};
    char target[PATH_MAX];

    if (found->type == DT_LNK) {
        ssize_t len = readlinkat(found->dir_fd, found->name, target, sizeof target);
        entry.text = (struct span){target, (size_t)MAX(len, 0)};
    }
    entry.final_kind = entry.kind;
    if (has_flag(search, SEARCH_DETAILED) || (search->is_flat && found->type != DT_LNK)) {
        entry_describe(&entry, found->dir_fd, found->name, false);
    }
    if (entry.final_kind != ENTRY_FOLDER || !has_flag(search, SEARCH_NO_FOLDERS)) {
        report(search, &entry);
    }
}

int serve_list(struct call *call, struct codec *request, struct err *e) {
    SCOPED(search) struct search search = {.examine = list_one, .is_flat = true};

    return search_init(&search, request, e) < 0 ? e->code : search_folder(&search, call, e);
}

int serve_glob(struct call *call, struct codec *request, struct err *e) {
    SCOPED(search) struct search search = {.examine = list_one};

    return search_init(&search, request, e) < 0 ? e->code : search_folder(&search, call, e);
}

static bool report_line(const struct grep_match *match, void *context) {
    struct search *search = context;
    size_t max = search->request.text_max;
    size_t lead = max / 4; /* how much of a long line to keep in front of the match */
    struct span rest = match->line;

    if (rest.len > max && match->offset > lead) {
        rest = utf8_tail(rest, MAX(rest.len - MIN(match->offset - lead, rest.len), max));
    }
    struct span shown = utf8_head(rest, max);
    report(search, &(struct entry){.path = search->path,
                                   .number = match->line_number,
                                   .text = shown,
                                   .cut_before = rest.len < match->line.len,
                                   .cut_after = shown.len < rest.len});
    return !is_over(search);
}

static void grep_one(struct search *search, const struct walk_entry *found) {
    if (found->type != DT_REG) {
        return;
    }
    SCOPED(fd)
    int fd = openat(found->dir_fd, found->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    search->path = found->path;
    int r = fd < 0 ? -errno : grep_file(search->regex, fd, &search->scratch, report_line, search);
    if (r < 0) {
        note_unreadable(r, search);
    }
}

int serve_grep(struct call *call, struct codec *request, struct err *e) {
    SCOPED(search) struct search search = {.path = "", .examine = grep_one};

    if (search_init(&search, request, e) < 0 ||
        regex_compile(search.request.regex, &search.regex, e) < 0) {
        return e->code;
    }
    const char *path = search.request.path;
    SCOPED(fd) int fd = file_open_regular(AT_FDCWD, path, O_RDONLY, e);
    if (fd < 0) {
        return fd == -EISDIR ? search_folder(&search, call, e) : fd;
    }
    int r = grep_file(search.regex, fd, &search.scratch, report_line, &search);
    if (r == GREP_BINARY) {
        return err_set(e, -EILSEQ, "%s: Not a text file", path);
    }
    return r < 0 ? err_set(e, r, "%s: %s", path, strerror(-r)) : send_reply(&search, call);
}
