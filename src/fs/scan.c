/*
 * A scan first lists the tree, which needs no stat() and so gets past a flood of files quickly.
 * Then it asks about the entries that are within the limits.
 */
#include "core/crew.h"
#include "core/fd.h"
#include "core/mem.h"
#include "fs/glob.h"
#include "fs/scan_private.h"

#include <time.h>

#define CHECK_EVERY 1024 /* entries */
#define ENTRIES_PER_THREAD 2000

/* A file's time is that of the clock's last tick, and is set before its bytes are written. */
#define SETTLE_NS 100000000
#define SECOND_NS 1000000000

struct lister {
    struct scan *scan;
    const struct scan_rules *rules;
    struct glob_set **globs;
    size_t glob_count;
    size_t visits;
    int failure;
    struct err *e;
};

static void lister_drop(struct lister *lister) {
    for (size_t i = 0; i < lister->glob_count; i++) {
        glob_free(lister->globs[i]);
    }
    free(lister->globs);
}

static int compile_globs(struct lister *lister, const struct strv *globs, struct err *e) {
    size_t count = globs ? globs->count : 0;

    lister->globs = xcalloc(count, sizeof(struct glob_set *));
    for (; lister->glob_count < count; lister->glob_count++) {
        const char *glob = globs->items[lister->glob_count];
        if (glob_compile(glob, &lister->globs[lister->glob_count], e) < 0) {
            return err_wrap(e, "%s", glob);
        }
    }
    return 0;
}

static bool is_excluded(const struct lister *lister, const char *path) {
    for (size_t i = 0; i < lister->glob_count; i++) {
        if (glob_matches(lister->globs[i], path)) {
            return true;
        }
    }
    return lister->rules->paths && strv_has(lister->rules->paths, path);
}

static enum scan_kind classify(const struct lister *lister, const struct walk_entry *found) {
    const struct scan_rules *rules = lister->rules;
    bool is_folder = found->type == DT_DIR;

    if (is_excluded(lister, found->path)) {
        return SCAN_EXCLUDED;
    }
    enum scan_past past = rules->recall && (is_folder || found->ignored)
                              ? rules->recall(rules->context, found->path)
                              : SCAN_PAST_NOTHING;
    if (found->ignored && !found->staged && past != SCAN_PAST_STORED) {
        return SCAN_IGNORED;
    }
    if (!is_folder) {
        return found->type == DT_REG ? SCAN_FILE : found->type == DT_LNK ? SCAN_LINK : SCAN_SPECIAL;
    }
    return past == SCAN_PAST_LARGE &&
                   scan_is_bulky(&lister->scan->limits, found->dir_fd, found->name)
               ? SCAN_LARGE
               : SCAN_FOLDER;
}

/* Finds the folder of the entry that comes next. False if it has been left out meanwhile. */
static bool find_parent(const struct scan *scan, int depth, uint32_t *out) {
    uint32_t at = depth > 0 ? (uint32_t)scan->count - 1 : SCAN_TOP;

    while (at != SCAN_TOP && scan->entries[at].depth >= depth) {
        at = scan->entries[at].parent;
    }
    *out = at;
    return at == SCAN_TOP ||
           (scan->entries[at].depth == depth - 1 && scan->entries[at].kind == SCAN_FOLDER);
}

static int check(const struct scan_rules *rules, size_t *calls, struct err *e) {
    return rules->check && (*calls)++ % CHECK_EVERY == 0 ? rules->check(rules->context, e) : 0;
}

/* So that memory is bounded, and so that there is room again for many. */
static uint64_t entries_after_shedding(const struct scan *scan) {
    return scan->limits.count * 3 / 2;
}

static int make_room(struct lister *lister) {
    struct scan *scan = lister->scan;

    if (scan->count >= 2 * scan->limits.count &&
        !scan_limit(scan, lister->rules, SCAN_BY_ENTRIES, entries_after_shedding(scan))) {
        return err_set(lister->e, -EFBIG, "too many files");
    }
    return check(lister->rules, &lister->visits, lister->e);
}

static int list_entry(const struct walk_entry *found, void *context) {
    struct lister *lister = context;
    struct scan *scan = lister->scan;
    struct scan_entry entry = {.depth = (uint8_t)found->depth};

    if ((lister->failure = make_room(lister)) < 0) {
        return WALK_STOP;
    }
    if (span_is_nocase(span_of(found->name), ".git") ||
        !find_parent(scan, found->depth, &entry.parent)) {
        return WALK_SKIP;
    }
    entry.kind = (uint8_t)classify(lister, found);
    entry.name = (uint32_t)scan->names.len;
    buf_add(&scan->names, (struct span){found->name, strlen(found->name) + 1});
    scan->entries = xgrow(scan->entries, scan->count, sizeof entry);
    scan->entries[scan->count++] = entry;
    return entry.kind == SCAN_FOLDER ? 0 : WALK_SKIP;
}

static void note_shut(int code, void *context) {
    const struct lister *lister = context;
    lister->scan->entries[lister->scan->count - 1].kind = scan_kind_of_failure(code);
}

static int list_tree(struct lister *lister, const char *root, struct err *e) {
    struct scan *scan = lister->scan;
    struct walk_plan plan = {WALK_HONOUR_IGNORES | WALK_SHOW_IGNORED,
                             entries_after_shedding(scan),
                             list_entry,
                             note_shut,
                             lister,
                             lister->rules->above};

    int r = walk_open_root(scan->root_fd, root, &plan, e);
    if (r == -EFBIG || lister->failure == -EFBIG) {
        return err_set(e, -EFBIG,
                       "%s has more than %llu entries at its top. Move them into a folder", root,
                       (unsigned long long)plan.folder_max);
    }
    return r < 0 ? err_wrap(e, "%s", root) : lister->failure;
}

static int stat_entries(struct hand *hand, void *context, struct err *e) {
    const struct lister *lister = context;
    SCOPED(scan_reader) struct scan_reader reader = {lister->scan};
    size_t calls = 0;

    for (size_t i; crew_next(hand, &i);) {
        if ((hand->is_caller && check(lister->rules, &calls, e) < 0) ||
            (scan_is_stored(&lister->scan->entries[i]) && scan_stat(&reader, i, e) < 0)) {
            return e->code;
        }
    }
    return 0;
}

static struct scan *scan_new(const struct scan_limits *limits) {
    struct scan *scan = xcalloc(1, sizeof *scan);
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    scan->started_ns = (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
    scan->names = BUF_INIT(UINT32_MAX); /* the count limits it */
    scan->limits = (struct scan_limits){
        limits->file_bytes ? limits->file_bytes : SCAN_FILE_MAX,
        limits->count ? limits->count : SCAN_COUNT_MAX,
        limits->bytes ? limits->bytes : SCAN_BYTES_MAX,
    };
    return scan;
}

int scan_take(const char *root, const struct scan_rules *rules, struct scan **out, struct err *e) {
    SCOPED(scan) struct scan *scan = scan_new(&rules->limits);
    SCOPED(lister) struct lister lister = {scan, rules, .e = e};

    if ((scan->root_fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        return err_sys(e, "%s", root);
    }
    if (compile_globs(&lister, rules->globs, e) < 0 || list_tree(&lister, root, e) < 0) {
        return e->code;
    }
    scan_limit(scan, rules, SCAN_BY_COUNT, scan->limits.count);

    unsigned threads = (unsigned)MIN(rules->threads, scan->count / ENTRIES_PER_THREAD);
    if (crew_run(scan->count, threads, stat_entries, &lister, e) < 0) {
        return e->code;
    }
    scan_compact(scan);
    scan_limit(scan, rules, SCAN_BY_BYTES, scan->limits.bytes);
    *out = mem_take(&scan);
    return 0;
}

void scan_drop(struct scan **scan) {
    if (*scan) {
        fd_drop(&(*scan)->root_fd);
        buf_drop(&(*scan)->names);
        free((*scan)->entries);
        free(mem_take(scan));
    }
}

void scan_compact(struct scan *scan) {
    uint32_t folders[WALK_DEPTH_MAX] = {0}; /* the new index of the last entry at each depth */
    size_t kept = 0, names_len = 0, depth_max = 0;

    for (size_t i = 0; i < scan->count; i++) {
        struct scan_entry entry = scan->entries[i];
        if (entry.depth > depth_max) {
            continue;
        }
        depth_max = entry.depth + (size_t)(entry.kind == SCAN_FOLDER);
        if (entry.kind == SCAN_GONE) {
            continue;
        }
        size_t size = strlen(scan_name(scan, i)) + 1;
        memmove(scan->names.ptr + names_len, scan_name(scan, i), size);
        entry.name = (uint32_t)names_len;
        names_len += size;
        entry.parent = entry.depth > 0 ? folders[entry.depth - 1] : SCAN_TOP;
        folders[entry.depth] = (uint32_t)kept;
        scan->entries[kept++] = entry;
    }
    scan->count = kept;
    buf_truncate(&scan->names, names_len);
}

const char *scan_path(const struct scan *scan, size_t index, struct buf *out) {
    uint32_t parent = scan->entries[index].parent;

    if (parent == SCAN_TOP) {
        buf_clear(out);
    } else {
        scan_path(scan, parent, out);
        buf_add_char(out, '/');
    }
    buf_add_text(out, scan_name(scan, index));
    return buf_text(out);
}

bool scan_is_settled(const struct scan *scan, size_t index) {
    const struct scan_stamp *stamp = &scan->entries[index].stamp;

    /* Some file systems count in hundredths of a second, some in seconds, and FAT in twos. */
    bool is_coarse = stamp->changed_ns % SECOND_NS == 0 || stamp->modified_ns % SECOND_NS == 0;
    return stamp->changed_ns < scan->started_ns - SETTLE_NS - (is_coarse ? 2LL * SECOND_NS : 0);
}
