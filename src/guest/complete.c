/*
 * Completing a path that someone is typing. The answer is wanted at once, so a huge project is
 * searched only as far as the time goes.
 */
#include "core/clock.h"
#include "core/mem.h"
#include "fs/fuzzy.h"
#include "fs/walk.h"
#include "guest/operations.h"

#define PATIENCE_MS 300
#define CANDIDATES_MAX 1000

/* Towards the end, one deep folder must not keep the others from being seen at all. */
#define HURRIED_MS 75
#define HURRIED_DEPTH 2

struct candidate {
    uint64_t rank;
    char *path;
};

struct contest {
    struct span typed;
    struct span folder; /* in front of each path, while that one folder is being listed */
    bool is_listing;
    int64_t deadline_ms;
    struct candidate *best; /* in order, with room for one too many */
    size_t count, most;
};

static void contest_drop(struct contest *contest) {
    for (size_t i = 0; i < contest->count; i++) {
        free(contest->best[i].path);
    }
    free(contest->best);
}

static int compare(const struct candidate *a, const struct candidate *b) {
    return a->rank != b->rank ? (a->rank < b->rank ? -1 : 1) : strcmp(a->path, b->path);
}

/* Takes the path. */
static void enter(struct contest *contest, char *path) {
    struct candidate new = {fuzzy_rank(contest->typed, span_of(path)), path}, *best = contest->best;
    size_t at = contest->count;

    while (new.rank != FUZZY_NO_MATCH && at > 0 && compare(&new, &best[at - 1]) < 0) {
        at--;
    }
    if (new.rank == FUZZY_NO_MATCH || (at > 0 && compare(&new, &best[at - 1]) == 0)) {
        free(path);
        return;
    }
    memmove(&best[at + 1], &best[at], (contest->count - at) * sizeof *best);
    best[at] = new;
    if (++contest->count > contest->most) {
        free(best[--contest->count].path);
    }
}

static int visit(const struct walk_entry *found, void *context) {
    struct contest *contest = context;
    int64_t left_ms = contest->deadline_ms - clock_now_ms();
    bool is_hurried = left_ms < HURRIED_MS && found->depth >= HURRIED_DEPTH;

    enter(contest, xasprintf("%.*s%s%s", SPAN_ARG(contest->folder), found->path,
                             found->type == DT_DIR ? "/" : ""));
    return left_ms <= 0 ? WALK_STOP : contest->is_listing || is_hurried ? WALK_SKIP : 0;
}

/* The folder that is named is listed even if it is ignored, or lies outside the project. */
static int hold_contest(struct contest *contest, const char *root, const char *typed,
                        struct err *e) {
    const char *slash = strrchr(typed, '/');
    struct span folder = {typed, slash ? (size_t)(slash + 1 - typed) : 0};
    SCOPED(mem) char *named = xasprintf("%s/%.*s", *typed == '/' ? "" : root, SPAN_ARG(folder));

    contest->folder = folder;
    contest->is_listing = true;
    bool exists = walk(named, WALK_HONOUR_IGNORES, visit, contest, e) == 0;
    if (*typed == '/' || (exists && !typed[folder.len])) {
        return 0;
    }
    contest->folder.len = 0;
    contest->is_listing = false;
    return walk(root, WALK_HONOUR_IGNORES, visit, contest, e);
}

int serve_complete(struct call *call, struct codec *request, struct err *e) {
    SCOPED(contest) struct contest contest = {.deadline_ms = clock_deadline_ms(PATIENCE_MS)};
    SCOPED(buf) struct buf entries = BUF_INIT(SEARCH_ENTRIES_BYTES_MAX);
    SCOPED(search_request) struct search_request search = {0};

    if (!search_request_code(request, &search)) {
        return malformed_request(e);
    }
    contest.typed = span_of(search.glob);
    contest.most = MIN(search.entries_max, CANDIDATES_MAX);
    contest.best = xcalloc(contest.most + 1, sizeof *contest.best);
    const char *root = *search.path ? search.path : call->place->workspace;
    if (hold_contest(&contest, root, search.glob, e) < 0) {
        return e->code;
    }
    for (size_t i = 0; i < contest.count; i++) {
        entry_code(ENCODE_TO(&entries), &(struct entry){.path = contest.best[i].path});
    }
    search_reply_code(ENCODE_TO(&call->reply), &(struct search_reply){buf_span(&entries)});
    return 0;
}
