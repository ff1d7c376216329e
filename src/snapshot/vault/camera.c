#include "snapshot/vault/camera.h"

#include <malloc.h>
#include <pthread.h>

#include "core/crew.h"
#include "core/file.h"
#include "core/mem.h"
#include "snapshot/vault/folder.h"
#include "snapshot/vault/stamps.h"
#include "snapshot/vault/vault_private.h"

#define THREADS_MAX 4
#define CREW_STAMPS_MIN 4000

/* With less to read, one thread writes one small pack. Opening a file costs as much as this. */
#define CREW_BYTES_MIN (8 * MIB)
#define OPENING_BYTES (4 * KIB)

/* Only one thread at a time holds a larger file in memory. */
#define BIG_FILE_SIZE (8 * MIB)

#define CHECK_EVERY_BYTES (4 * MIB)

struct camera {
    struct vault *vault;
    const struct exclusions *exclusions;
    struct scan_limits limits;
};

/* What is known of an entry of the scan. */
struct content {
    uint64_t path_hash;
    struct oid id;
    bool is_remembered;
};

/* One snapshot in the making. Nothing outlives it, so that a camera at rest takes no memory. */
struct exposure {
    struct vault *vault;
    const struct cancel *cancel;
    struct finder **tracked;
    size_t tracked_count;
    struct err recall_failure;
    struct scan *scan;
    struct stamps stamps;
    struct content *contents;
    size_t *unread, unread_count; /* indexes of entries */
    uint64_t unread_bytes;
    pthread_mutex_t big_file_lock;
};

void exclusions_drop(struct exclusions *exclusions) {
    strv_drop(&exclusions->globs);
    strv_drop(&exclusions->paths);
}

void shot_drop(struct shot *shot) {
    strv_drop(&shot->left_out);
}

struct camera *camera_new(struct vault *vault, const struct exclusions *exclusions) {
    struct camera *camera = xcalloc(1, sizeof *camera);

    *camera = (struct camera){vault, exclusions};
    return camera;
}

void camera_drop(struct camera **camera) {
    free(mem_take(camera));
}

void camera_set_limits(struct camera *camera, struct scan_limits limits) {
    camera->limits = limits;
}

static void exposure_drop(struct exposure *x) {
    for (size_t i = 0; i < x->tracked_count; i++) {
        finder_drop(&x->tracked[i]);
    }
    free(x->tracked);
    scan_drop(&x->scan);
    stamps_drop(&x->stamps);
    free(x->contents);
    free(x->unread);
    packs_rest(&x->vault->packs);
    malloc_trim(0);
}

/* A damaged snapshot tracks nothing, and must not stand in the way of a new one. */
static enum scan_past recall(void *context, const char *path) {
    struct exposure *x = context;
    enum scan_past past = SCAN_PAST_NOTHING;
    struct node node;
    struct err e;

    for (size_t i = 0; i < x->tracked_count && past != SCAN_PAST_STORED; i++) {
        if (finder_find(x->tracked[i], path, &node, &e) < 0) {
            x->recall_failure = e.code == -EBADMSG ? x->recall_failure : e;
        } else if (node.kind == NODE_OMITTED) {
            past = node.why == OMITTED_LARGE ? SCAN_PAST_LARGE : past;
        } else if (node.kind != NODE_ABSENT) {
            past = SCAN_PAST_STORED;
        }
    }
    return past;
}

static int check(void *context, struct err *e) {
    const struct exposure *x = context;
    return cancel_check(x->cancel, e);
}

/* A project may hold its own vault, which would then grow with every snapshot of itself. */
static void exclude_vault(const struct vault *vault, struct strv *paths) {
    SCOPED(mem) char *folder = realpath(vault->folder, NULL);
    const char *rest = folder ? path_within(folder, vault->project) : NULL;

    if (rest && *rest) {
        strv_add(paths, rest + 1);
    }
}

static int scan_project(struct exposure *x, const struct camera *camera, struct err *e) {
    SCOPED(strv) struct strv paths = {0};
    struct scan_rules rules = {&camera->exclusions->globs, &paths, recall, check, x, camera->limits,
                               crew_size(THREADS_MAX)};

    strv_add_all(&paths, &camera->exclusions->paths);
    exclude_vault(x->vault, &paths);
    if (scan_take(x->vault->project, &rules, &x->scan, e) < 0) {
        return e->code;
    }
    if (x->recall_failure.code < 0) {
        *e = x->recall_failure;
    }
    return x->recall_failure.code;
}

static bool has_content(const struct scan_entry *entry) {
    return entry->kind == SCAN_FILE || entry->kind == SCAN_LINK;
}

/* A stamp counts only while the vault has its object: pruning or a power cut may have taken it. */
static int remember(struct hand *hand, void *context, struct err *e) {
    const struct exposure *x = context;
    size_t last_pack = 0;

    (void)e;
    for (size_t i; crew_next(hand, &i);) {
        const struct scan_entry *entry = &x->scan->entries[i];
        struct content *content = &x->contents[i];
        const struct oid *id =
            has_content(entry) ? stamps_find(&x->stamps, content->path_hash, &entry->stamp) : NULL;

        if (id && packs_have_near(&x->vault->packs, id, &last_pack)) {
            content->id = *id;
            content->is_remembered = true;
        }
    }
    return 0;
}

static void find_unread(struct exposure *x) {
    const struct scan *scan = x->scan;
    struct err unused;

    stamps_load(x->vault->dir_fd, &x->stamps);
    x->contents = xcalloc(scan->count, sizeof *x->contents);
    x->unread = xcalloc(scan->count, sizeof *x->unread);
    for (size_t i = 0; i < scan->count; i++) {
        uint32_t parent = scan->entries[i].parent;
        uint64_t around = parent == SCAN_TOP ? 0 : x->contents[parent].path_hash;

        x->contents[i].path_hash = stamps_hash_path(around, scan_name(scan, i));
    }
    crew_run(scan->count, x->stamps.count < CREW_STAMPS_MIN ? 1 : crew_size(THREADS_MAX), remember,
             x, &unused);
    for (size_t i = 0; i < scan->count; i++) {
        if (has_content(&scan->entries[i]) && !x->contents[i].is_remembered) {
            x->unread[x->unread_count++] = i;
            x->unread_bytes += scan->entries[i].stamp.size + OPENING_BYTES;
        }
    }
}

static int store_entry(struct exposure *x, size_t index, struct scan_reader *reader,
                       struct buf *bytes, struct pack_writer *writer, struct err *e) {
    struct oid *id = &x->contents[index].id;

    if (scan_read(reader, index, bytes, e) < 0) {
        return e->code;
    }
    if (!has_content(&x->scan->entries[index])) {
        return 0;
    }
    *id = object_id(OBJECT_BLOB, buf_span(bytes));
    int r = packs_have(&x->vault->packs, id)
                ? 0
                : pack_writer_add(writer, OBJECT_BLOB, id, buf_span(bytes));
    return r < 0 ? vault_fail(x->vault, r, e) : 0;
}

static int store_entries(struct hand *hand, struct exposure *x, struct pack_writer *writer,
                         struct err *e) {
    SCOPED(scan_reader) struct scan_reader reader = {x->scan};
    SCOPED(buf) struct buf bytes = BUF_INIT(SCAN_FILE_MAX);
    uint64_t unchecked_bytes = 0;
    int r = 0;

    for (size_t i; r == 0 && crew_next(hand, &i);) {
        uint64_t size = x->scan->entries[x->unread[i]].stamp.size;

        if (size > BIG_FILE_SIZE) {
            pthread_mutex_lock(&x->big_file_lock);
        }
        r = store_entry(x, x->unread[i], &reader, &bytes, writer, e);
        if (size > BIG_FILE_SIZE) {
            buf_drop(&bytes);
            pthread_mutex_unlock(&x->big_file_lock);
        }
        if (r == 0 && (unchecked_bytes += size + OPENING_BYTES) > CHECK_EVERY_BYTES) {
            unchecked_bytes = 0;
            r = cancel_check(x->cancel, e);
        }
    }
    return r;
}

static int store_with_trees(struct hand *hand, void *context, struct err *e) {
    struct exposure *x = context;
    return store_entries(hand, x, &x->vault->writer, e);
}

/* If it fails, the pack is removed: the disk may be full of it. */
static int store_in_own_pack(struct hand *hand, void *context, struct err *e) {
    struct exposure *x = context;
    SCOPED(pack_writer) struct pack_writer writer = PACK_WRITER_INIT(x->vault->packs.dir_fd);

    if (store_entries(hand, x, &writer, e) < 0) {
        return e->code;
    }
    int r = crew_has_failed(hand) ? 0 : pack_writer_seal(&writer);
    return r < 0 ? vault_fail(x->vault, r, e) : 0;
}

static int refresh(struct vault *vault, struct err *e) {
    int r = packs_refresh(&vault->packs);
    return r < 0 ? vault_fail(vault, r, e) : 0;
}

static int store_unread(struct exposure *x, struct err *e) {
    if (x->unread_bytes < CREW_BYTES_MIN) {
        return crew_run(x->unread_count, 1, store_with_trees, x, e);
    }
    packs_tidy(&x->vault->packs); /* a killed attempt at the same may have left as much */
    int r = crew_run(x->unread_count, crew_size(THREADS_MAX), store_in_own_pack, x, e);
    return r < 0 ? r : refresh(x->vault, e);
}

static struct node node_of(const struct exposure *x, size_t index) {
    static const struct node nodes[] = {
        [SCAN_FILE] = {NODE_FILE},
        [SCAN_LINK] = {NODE_LINK},
        [SCAN_FOLDER] = {NODE_FOLDER},
        [SCAN_IGNORED] = {NODE_OMITTED, .why = OMITTED_IGNORED},
        [SCAN_EXCLUDED] = {NODE_OMITTED, .why = OMITTED_EXCLUDED},
        [SCAN_LARGE] = {NODE_OMITTED, .why = OMITTED_LARGE},
        [SCAN_SPECIAL] = {NODE_OMITTED, .why = OMITTED_SPECIAL},
        [SCAN_UNREADABLE] = {NODE_OMITTED, .why = OMITTED_UNREADABLE},
        [SCAN_GONE] = {NODE_ABSENT},
    };
    struct node node = nodes[x->scan->entries[index].kind];

    if (node.kind != NODE_OMITTED) {
        node.mode = x->scan->entries[index].mode;
        node.id = x->contents[index].id;
    }
    return node;
}

/* Writes the folder whose entries start at `*next`, and moves that past them. */
static int write_folder(struct exposure *x, uint32_t parent, size_t *next, struct oid *out,
                        struct err *e) {
    const struct scan *scan = x->scan;
    SCOPED(folder) struct folder folder = {0};

    while (*next < scan->count && scan->entries[*next].parent == parent) {
        size_t index = (*next)++;
        struct node node = node_of(x, index);

        if (node.kind == NODE_FOLDER && write_folder(x, (uint32_t)index, next, &node.id, e) < 0) {
            return e->code;
        }
        if (node.kind != NODE_ABSENT) {
            folder_add(&folder, span_of(scan_name(scan, index)), node);
        }
    }
    return folder_write(x->vault, &folder, out, e);
}

static void save_stamps(struct exposure *x) {
    const struct scan *scan = x->scan;
    bool replace = stamps_are_stale(&x->stamps, scan->count);

    for (size_t i = 0; i < scan->count; i++) {
        const struct content *content = &x->contents[i];

        if (content->is_remembered ? replace
                                   : has_content(&scan->entries[i]) && scan_is_settled(scan, i)) {
            stamps_add(&x->stamps, content->path_hash, &scan->entries[i].stamp, &content->id);
        }
    }
    stamps_save(&x->stamps, replace);
}

static void list_left_out(const struct scan *scan, struct strv *out) {
    SCOPED(buf) struct buf path = BUF_INIT(SIZE_MAX);

    for (size_t i = 0; i < scan->count; i++) {
        if (scan->entries[i].kind == SCAN_LARGE || scan->entries[i].kind == SCAN_UNREADABLE) {
            strv_add(out, scan_path(scan, i, &path));
        }
    }
}

int camera_take(struct camera *camera, const struct oid *tracked, size_t tracked_count,
                const struct cancel *cancel, struct shot *out, struct err *e) {
    struct vault *vault = camera->vault;
    SCOPED(exposure)
    struct exposure x = {vault, cancel, .big_file_lock = PTHREAD_MUTEX_INITIALIZER};
    struct oid tree;
    size_t next = 0;

    x.tracked = xcalloc(tracked_count, sizeof(struct finder *));
    for (; x.tracked_count < tracked_count; x.tracked_count++) {
        x.tracked[x.tracked_count] = finder_new(vault, &tracked[x.tracked_count]);
    }
    if (scan_project(&x, camera, e) < 0 || refresh(vault, e) < 0) {
        return e->code;
    }
    find_unread(&x);
    if (store_unread(&x, e) < 0 || write_folder(&x, SCAN_TOP, &next, &tree, e) < 0 ||
        vault_flush(vault, e) < 0) {
        pack_writer_drop(&vault->writer); /* the disk may be full of it */
        return e->code;
    }
    save_stamps(&x);
    out->tree = tree;
    list_left_out(x.scan, &out->left_out);
    return 0;
}
