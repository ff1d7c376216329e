#include "snapshot/vault/packs.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

/* How many packs there may be below each size. A larger one is never copied just to have fewer. */
static const struct tier {
    uint64_t size;
    size_t count_max;
} tiers[] = {{4 * MIB, 16}, {PACK_FULL_SIZE / 4, 64}};

/* A writer takes its lock an instant after it has made the file. */
#define ABANDONED_AFTER_S 10

/* The values in the map of packs_keep_only(), besides the caller's. */
#define KEPT_ALREADY UINT32_MAX

void packs_drop(struct packs *packs) {
    for (size_t i = 0; i < packs->count; i++) {
        pack_drop(&packs->items[i]);
    }
    free(packs->items);
    fd_drop(&packs->dir_fd);
    *packs = (struct packs){.dir_fd = -1};
}

/* Opens the folder anew, and locks it until it is closed. Those who list it share the lock, so that
 * none can miss both a merged pack and its parts. */
static DIR *open_locked(const struct packs *packs, int lock) {
    SCOPED(fd) int fd = openat(packs->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    while (fd >= 0 && flock(fd, lock) < 0 && errno == EINTR) {
    }
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (dir) {
        fd_take(&fd);
    }
    return dir;
}

/* Finds the next file with this suffix, and gives the name of its pack. */
static bool next_name(DIR *dir, const char *suffix, char name[PACK_NAME_SIZE]) {
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        struct span file = span_of(entry->d_name);
        if (span_starts(file, "pack-") && span_is(span_after(file, PACK_NAME_SIZE - 1), suffix)) {
            snprintf(name, PACK_NAME_SIZE, "%.*s", (int)PACK_NAME_SIZE - 1, file.ptr);
            return true;
        }
    }
    return false;
}

static struct pack *find_named(const struct packs *packs, const char *name) {
    for (size_t i = 0; i < packs->count; i++) {
        if (strcmp(packs->items[i].name, name) == 0) {
            return &packs->items[i];
        }
    }
    return NULL;
}

static int compare_counts(const void *left, const void *right) {
    const struct pack *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

int packs_refresh(struct packs *packs) {
    SCOPED(dir) DIR *dir = open_locked(packs, LOCK_SH);
    if (!dir) {
        return -errno;
    }
    SCOPED(packs) struct packs old = {-1, packs->items, packs->count};
    int failure = 0;

    *packs = (struct packs){packs->dir_fd};
    for (char name[PACK_NAME_SIZE]; next_name(dir, ".idx", name);) {
        struct pack pack, *known = find_named(&old, name);
        int r = known ? 0 : pack_open(packs->dir_fd, name, &pack);

        if (known) {
            pack = *known;
            *known = (struct pack){.fd = -1};
        }
        if (r == 0) {
            packs->items = xgrow(packs->items, packs->count, sizeof pack);
            packs->items[packs->count++] = pack;
        } else if (r != -EBADMSG) {
            failure = r;
        }
    }
    if (packs->count > 0) {
        qsort(packs->items, packs->count, sizeof *packs->items, compare_counts);
    }
    return failure;
}

bool packs_have_near(const struct packs *packs, const struct oid *id, size_t *last) {
    for (size_t i = 0; i < packs->count; i++) {
        size_t at = i == 0 ? *last : i - (i <= *last);

        if (pack_find(&packs->items[at], id)) {
            *last = at;
            return true;
        }
    }
    return false;
}

bool packs_have(const struct packs *packs, const struct oid *id) {
    return packs_have_near(packs, id, &(size_t){0});
}

static void remove_files(int dir_fd, const char *name) {
    static const char *const suffixes[] = {".idx", ".tmp", ".pack"};
    char file[PACK_FILE_NAME_SIZE];

    for (size_t i = 0; i < COUNT(suffixes); i++) {
        unlinkat(dir_fd, pack_file_name(name, suffixes[i], file), 0);
    }
}

static bool is_wanted(const struct oid_map *kept, const struct oid *id) {
    uint32_t value = kept ? oid_map_get(kept, id) : 1;
    return value != 0 && value != KEPT_ALREADY;
}

static int compare_offsets(const void *left, const void *right) {
    const struct oid_slot *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

/* Copies the sound objects, in the order in which they lie. `kept` may be NULL for all. */
static int copy_objects(const struct pack *pack, struct oid_map *kept, struct pack_writer *to) {
    SCOPED(mem) struct oid_slot *slots = xcalloc(pack->count, sizeof *slots);
    SCOPED(buf) struct buf content = BUF_INIT(OBJECT_SIZE_MAX);
    enum object_type type;

    for (size_t i = 0; i < pack->count; i++) {
        slots[i] = pack_slot(pack, i);
    }
    qsort(slots, pack->count, sizeof *slots, compare_offsets);
    for (size_t i = 0; i < pack->count; i++) {
        if (!is_wanted(kept, &slots[i].id)) {
            continue;
        }
        buf_clear(&content);
        int r = pack_read(pack->fd, slots[i], &type, &content);
        if (r == -EBADMSG) {
            continue;
        }
        if (r < 0 || (r = pack_writer_add(to, type, &slots[i].id, buf_span(&content))) < 0) {
            return r;
        }
        if (kept) {
            oid_map_set(kept, &slots[i].id, KEPT_ALREADY);
        }
    }
    return 0;
}

/* Puts one pack in the place of several. They stay in the list until the next refresh. */
static int replace(const struct packs *packs, const struct pack *old, size_t count,
                   struct oid_map *kept) {
    SCOPED(pack_writer) struct pack_writer writer = PACK_WRITER_INIT(packs->dir_fd);
    int r = 0;

    writer.is_durable = true;
    for (size_t i = 0; r == 0 && i < count; i++) {
        r = copy_objects(&old[i], kept, &writer);
    }
    if (r < 0 || (r = pack_writer_seal(&writer)) < 0) {
        return r;
    }
    SCOPED(dir) DIR *lock = fsync(packs->dir_fd) < 0 ? NULL : open_locked(packs, LOCK_EX);
    if (!lock) {
        return -errno;
    }
    for (size_t i = 0; i < count; i++) {
        remove_files(packs->dir_fd, old[i].name);
    }
    return 0;
}

static int read_from_any(struct packs *packs, const struct oid *id, enum object_type *type,
                         struct buf *out) {
    int r = -ENOENT;
    bool mended = false;

    for (size_t i = 0; i < packs->count && (r == -ENOENT || r == -EBADMSG); i++) {
        struct oid_slot slot = {pack_find(&packs->items[i], id), *id};
        if (slot.value != 0 && (r = pack_read(packs->items[i].fd, slot, type, out)) == -EBADMSG) {
            mended |= replace(packs, &packs->items[i], 1, NULL) == 0;
        }
    }
    if (mended) {
        packs_refresh(packs);
    }
    return r;
}

int packs_read(struct packs *packs, const struct oid *id, enum object_type *type, struct buf *out) {
    int r = read_from_any(packs, id, type, out);

    if (r == -ENOENT && (r = packs_refresh(packs)) == 0) {
        r = read_from_any(packs, id, type, out);
    }
    return r;
}

/* Its writer lets go of the lock only once the index is there. */
static bool is_abandoned(int dir_fd, const char *name) {
    char file[PACK_FILE_NAME_SIZE];
    SCOPED(fd) int fd = openat(dir_fd, pack_file_name(name, ".pack", file), O_RDONLY | O_CLOEXEC);
    struct stat st;

    return fd >= 0 && fstat(fd, &st) == 0 && time(NULL) - st.st_mtime > ABANDONED_AFTER_S &&
           flock(fd, LOCK_SH | LOCK_NB) == 0 &&
           faccessat(dir_fd, pack_file_name(name, ".idx", file), F_OK, 0) < 0 && errno == ENOENT;
}

static void remove_strays(const struct packs *packs, bool is_sole_user) {
    SCOPED(dir) DIR *dir = open_locked(packs, LOCK_SH);

    for (char name[PACK_NAME_SIZE]; dir && next_name(dir, ".pack", name);) {
        if (!find_named(packs, name) && (is_sole_user || is_abandoned(packs->dir_fd, name))) {
            remove_files(packs->dir_fd, name);
        }
    }
}

static int compare_sizes(const void *left, const void *right) {
    const struct pack *a = left, *b = right;
    return (a->size > b->size) - (a->size < b->size);
}

static int merge_tier(struct packs *packs, const struct tier *tier) {
    SCOPED(mem) struct pack *small = xcalloc(packs->count, sizeof *small); /* borrowed copies */
    size_t count = 0, taken = 0;

    for (size_t i = 0; i < packs->count; i++) {
        if (packs->items[i].size < tier->size) {
            small[count++] = packs->items[i];
        }
    }
    if (count <= tier->count_max) {
        return 0;
    }
    /* A pack that outweighs all the smaller ones can wait, so that no byte is copied often. */
    qsort(small, count, sizeof *small, compare_sizes);
    for (uint64_t size = 0; taken < count && size < 2 * tier->size &&
                            (count - taken > tier->count_max / 2 || small[taken].size <= size);) {
        size += small[taken++].size;
    }
    int r = replace(packs, small, taken, NULL);
    return r < 0 ? r : packs_refresh(packs);
}

int packs_tidy(struct packs *packs) {
    int r = 0;

    remove_strays(packs, false);
    for (size_t i = 0; r == 0 && i < COUNT(tiers); i++) {
        r = merge_tier(packs, &tiers[i]);
    }
    return r;
}

/* A pack that has gone meanwhile was merged into one that is on the disk. */
int packs_sync(struct packs *packs) {
    char file[PACK_FILE_NAME_SIZE];
    int r = packs_refresh(packs);

    for (size_t i = 0; r == 0 && i < packs->count; i++) {
        const struct pack *pack = &packs->items[i];
        SCOPED(fd)
        int fd =
            openat(packs->dir_fd, pack_file_name(pack->name, ".idx", file), O_RDONLY | O_CLOEXEC);

        if (fd < 0 ? errno != ENOENT : fsync(pack->fd) < 0 || fsync(fd) < 0) {
            r = -errno;
        }
    }
    return r == 0 && fsync(packs->dir_fd) < 0 ? -errno : r;
}

static size_t count_wanted(const struct pack *pack, const struct oid_map *kept) {
    size_t count = 0;

    for (size_t i = 0; i < pack->count; i++) {
        struct oid_slot slot = pack_slot(pack, i);
        count += is_wanted(kept, &slot.id);
    }
    return count;
}

/* One pack at a time, and first those that need no copying, since the disk may be full. */
int packs_keep_only(struct packs *packs, struct oid_map *kept) {
    int r = packs_sync(packs);
    if (r < 0) {
        return r;
    }
    remove_strays(packs, true);
    for (size_t i = 0; i < packs->count; i++) {
        if (count_wanted(&packs->items[i], kept) == 0) {
            remove_files(packs->dir_fd, packs->items[i].name);
        }
    }
    for (size_t i = 0; r == 0 && i < packs->count; i++) {
        const struct pack *pack = &packs->items[i];

        if (count_wanted(pack, kept) < pack->count) {
            r = replace(packs, pack, 1, kept);
            continue;
        }
        for (size_t position = 0; position < pack->count; position++) {
            struct oid_slot slot = pack_slot(pack, position);
            oid_map_set(kept, &slot.id, KEPT_ALREADY);
        }
    }
    int refreshed = packs_refresh(packs);
    return r < 0 ? r : refreshed < 0 ? refreshed : packs_tidy(packs);
}

uint64_t packs_bytes(const struct packs *packs) {
    SCOPED(dir) DIR *dir = open_locked(packs, LOCK_SH);
    uint64_t bytes = 0;
    struct stat st;

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (fstatat(packs->dir_fd, entry->d_name, &st, 0) == 0) {
            bytes += (uint64_t)st.st_blocks * 512;
        }
    }
    return bytes;
}

void packs_rest(const struct packs *packs) {
    for (size_t i = 0; i < packs->count; i++) {
        madvise((void *)packs->items[i].index, packs->items[i].index_size, MADV_DONTNEED);
    }
}
