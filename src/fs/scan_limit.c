/*
 * What goes when a tree is over a limit: first what went last time, then the heaviest of what is
 * new, and only then what was stored before. A folder goes as a whole if its weight is spread
 * evenly. Otherwise its parts are weighed one by one, so that src/ outlives src/generated/.
 */
#include <sys/stat.h>

#include "core/fd.h"
#include "core/mem.h"
#include "fs/scan_private.h"

/* Under this part of a limit, nothing counts as bulky. */
#define BULKY_SHARE 100

struct load {
    uint64_t weight; /* with all that it holds */
    uint64_t heaviest_part;
    uint64_t loose_weight, loose_count; /* of the files and links that may go, directly in it */
    bool has_bulky_file, is_split;
    enum scan_past past;
};

struct scales {
    struct scan *scan;
    enum scan_measure measure;
    uint64_t limit, total;
    bool spares_stored;
    struct load *loads; /* one for each entry, and a last for the root */
};

/* A whole folder, or the heavier of the files directly in one that is split. */
struct victim {
    uint64_t weight;
    size_t index;
};

static uint64_t weigh(const struct scan_entry *entry, enum scan_measure measure) {
    switch (measure) {
    case SCAN_BY_ENTRIES:
        return entry->kind != SCAN_GONE;
    case SCAN_BY_COUNT:
        return scan_is_stored(entry);
    default:
        return entry->kind == SCAN_FILE ? entry->stamp.size : 0;
    }
}

static struct load *load_around(const struct scales *s, size_t index) {
    uint32_t parent = s->scan->entries[index].parent;
    return &s->loads[parent == SCAN_TOP ? s->scan->count : parent];
}

static bool is_spared(const struct scales *s, size_t index) {
    return s->spares_stored && s->loads[index].past == SCAN_PAST_STORED;
}

/* A file that is left out is an entry still. */
static bool is_loose(const struct scales *s, size_t index) {
    return s->scan->entries[index].kind < SCAN_FOLDER && s->measure != SCAN_BY_ENTRIES &&
           !is_spared(s, index);
}

static bool holds(const struct scan *scan, size_t folder, size_t index) {
    return index < scan->count &&
           (folder == scan->count || scan->entries[index].depth > scan->entries[folder].depth);
}

static void set_kind(struct scales *s, size_t index, enum scan_kind kind) {
    struct scan_entry *entry = &s->scan->entries[index];

    s->total -= weigh(entry, s->measure);
    entry->kind = (uint8_t)kind;
    s->total += weigh(entry, s->measure);
}

static void leave_out(struct scales *s, size_t index) {
    set_kind(s, index, SCAN_LARGE);
    for (size_t i = index + 1; holds(s->scan, index, i); i++) {
        set_kind(s, i, SCAN_GONE);
    }
}

static void leave_out_loose(struct scales *s, size_t folder) {
    const struct load *load = &s->loads[folder];

    for (size_t i = folder == s->scan->count ? 0 : folder + 1; holds(s->scan, folder, i); i++) {
        if (load_around(s, i) == load && is_loose(s, i) &&
            s->loads[i].weight * load->loose_count >= load->loose_weight) {
            leave_out(s, i);
        }
    }
}

static void recall_all(struct scales *s, const struct scan_rules *rules) {
    SCOPED(buf) struct buf path = BUF_INIT(SIZE_MAX);

    s->loads[s->scan->count].past = SCAN_PAST_STORED;
    for (size_t i = 0; rules->recall && i < s->scan->count; i++) {
        if (scan_is_stored(&s->scan->entries[i]) && load_around(s, i)->past == SCAN_PAST_STORED) {
            s->loads[i].past = rules->recall(rules->context, scan_path(s->scan, i, &path));
        }
        if (s->loads[i].past == SCAN_PAST_LARGE) {
            leave_out(s, i);
        }
    }
}

static void weigh_all(struct scales *s) {
    uint64_t bulky = MAX(s->limit / BULKY_SHARE, 2);

    for (size_t i = 0; i <= s->scan->count; i++) {
        s->loads[i] = (struct load){.past = s->loads[i].past, .is_split = i == s->scan->count};
    }
    for (size_t i = s->scan->count; i-- > 0;) {
        struct load *load = &s->loads[i], *around = load_around(s, i);

        load->weight += weigh(&s->scan->entries[i], s->measure);
        load->is_split = is_spared(s, i) || load->has_bulky_file ||
                         load->heaviest_part >= MAX(bulky, load->weight / 4);
        around->weight += load->weight;
        around->heaviest_part = MAX(around->heaviest_part, load->weight);
        if (is_loose(s, i)) {
            around->loose_weight += load->weight;
            around->loose_count++;
            around->has_bulky_file |= load->weight >= bulky;
        }
    }
}

static int compare_victims(const void *left, const void *right) {
    const struct victim *a = left, *b = right;

    if (a->weight != b->weight) {
        return a->weight > b->weight ? -1 : 1;
    }
    return a->index > b->index ? -1 : 1;
}

/* The heaviest first. */
static size_t find_victims(struct scales *s, struct victim **out) {
    size_t count = 0;

    weigh_all(s);
    for (size_t i = 0; i <= s->scan->count; i++) {
        struct load *load = &s->loads[i];

        if (i < s->scan->count &&
            (s->scan->entries[i].kind != SCAN_FOLDER || !load_around(s, i)->is_split)) {
            load->is_split = false;
            continue;
        }
        uint64_t weight = load->is_split ? load->loose_weight : load->weight;
        if (weight > 0) {
            *out = xgrow(*out, count, sizeof **out);
            (*out)[count++] = (struct victim){weight, i};
        }
    }
    if (count > 0) {
        qsort(*out, count, sizeof **out, compare_victims);
    }
    return count;
}

/* False if nothing more can go. */
static bool shed(struct scales *s) {
    SCOPED(mem) struct victim *victims = NULL;
    size_t count = find_victims(s, &victims);
    uint64_t before = s->total, left_behind = 0;

    /* The lighter files of a folder stay for now, and may still outweigh the next victim. */
    for (size_t i = 0; i < count && s->total > s->limit && victims[i].weight >= left_behind; i++) {
        uint64_t total = s->total;

        if (s->loads[victims[i].index].is_split) {
            leave_out_loose(s, victims[i].index);
            left_behind = MAX(left_behind, victims[i].weight - (total - s->total));
        } else {
            leave_out(s, victims[i].index);
        }
    }
    return s->total < before;
}

bool scan_limit(struct scan *scan, const struct scan_rules *rules, enum scan_measure measure,
                uint64_t limit) {
    struct scales s = {scan, measure, limit, .spares_stored = true};

    for (size_t i = 0; i < scan->count; i++) {
        s.total += weigh(&scan->entries[i], measure);
    }
    if (s.total <= limit) {
        return true;
    }
    s.loads = xcalloc(scan->count + 1, sizeof *s.loads);
    recall_all(&s, rules);
    while (s.total > limit) {
        if (shed(&s)) {
            continue;
        }
        if (!s.spares_stored) {
            break;
        }
        s.spares_stored = false;
    }
    free(s.loads);
    scan_compact(scan);
    return s.total <= limit;
}

/* What is left of each. */
struct allowance {
    int64_t count, bytes;
};

static bool is_spent(const struct allowance *left) {
    return left->count < 0 || left->bytes < 0;
}

static int spend(const struct walk_entry *entry, void *context) {
    struct allowance *left = context;
    struct stat st;

    left->count--;
    if (!is_spent(left) && fstatat(entry->dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(st.st_mode)) {
        left->bytes -= st.st_size;
    }
    return is_spent(left) ? WALK_STOP : 0;
}

static void spend_on_shut(int code, void *context) {
    struct allowance *left = context;
    left->count = code == -EFBIG ? -1 : left->count;
}

bool scan_is_bulky(const struct scan_limits *limits, int dir_fd, const char *name) {
    struct allowance left = {(int64_t)(limits->count / BULKY_SHARE),
                             (int64_t)(limits->bytes / BULKY_SHARE)};
    struct walk_plan plan = {0, (size_t)left.count, spend, spend_on_shut, &left};
    SCOPED(fd) int fd = openat(dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct err e;

    return fd >= 0 && (walk_open_root(fd, name, &plan, &e) == -EFBIG || is_spent(&left));
}
