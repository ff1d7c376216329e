#include "guest/inventory.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "parcel/pack.h"
#include "wire/message.h"

#define PREFIX "inventory-"

/* Half of the scratch folder, through which every command's text must still pass. */
#define ALL_BYTES_MAX (128 * MIB)

void inventory_drop(struct inventory *inventory) {
    buf_drop(&inventory->bytes);
    free(inventory->items);
}

static bool stock_code(struct codec *c, struct stock *m) {
    codec_text(c, &m->path);
    codec_u32(c, &m->kind);
    codec_u32(c, &m->mode);
    codec_u64(c, &m->stamp.size);
    codec_u64(c, &m->stamp.inode);
    codec_u64(c, (uint64_t *)&m->stamp.modified_ns);
    return codec_u64(c, (uint64_t *)&m->stamp.changed_ns);
}

void inventory_add(struct inventory *inventory, struct stock stock) {
    stock_code(ENCODE_TO(&inventory->bytes), &stock);
}

static int compare_stock(const void *a, const void *b) {
    return parcel_compare_paths(((const struct stock *)a)->path, ((const struct stock *)b)->path);
}

void inventory_index(struct inventory *inventory) {
    struct codec *c = DECODE_FROM(buf_span(&inventory->bytes));
    bool is_sorted = true;

    for (struct stock stock = {0}; stock_code(c, &stock); inventory->count++) {
        size_t at = inventory->count;
        inventory->items = xgrow(inventory->items, at, sizeof stock);
        inventory->items[at] = stock;
        is_sorted &= at == 0 || compare_stock(&inventory->items[at - 1], &stock) < 0;
    }
    if (!is_sorted) {
        qsort(inventory->items, inventory->count, sizeof *inventory->items, compare_stock);
    }
}

const struct stock *inventory_find(const struct inventory *inventory, const char *path) {
    return inventory->count == 0 ? NULL
                                 : bsearch(&(struct stock){path}, inventory->items,
                                           inventory->count, sizeof(struct stock), compare_stock);
}

static char *path_of(const char *scratch, const char *name) {
    return xasprintf("%s/" PREFIX "%s", scratch, name);
}

int inventory_load(struct inventory *inventory, const char *scratch, const char *name,
                   struct err *e) {
    SCOPED(mem) char *path = path_of(scratch, name);
    uint64_t len = 0;

    /* The length in front tells a whole one from one that was cut short or tampered with. */
    if (file_read(AT_FDCWD, path, &inventory->bytes, e) < 0 ||
        !codec_u64(DECODE_FROM(buf_span(&inventory->bytes)), &len) ||
        len != inventory->bytes.len - sizeof len) {
        return err_set(e, -ESTALE, "the last scan of the copy is lost");
    }
    buf_consume(&inventory->bytes, sizeof len);
    inventory_index(inventory);
    return 0;
}

/* Returns whether it had to. */
static bool discard_oldest(const char *scratch, size_t wanted_bytes) {
    SCOPED(dir) DIR *dir = opendir(scratch);
    SCOPED(mem) char *oldest = NULL;
    int64_t oldest_ns = INT64_MAX;
    struct stat st;

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (!span_starts(span_of(entry->d_name), PREFIX) ||
            fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
            continue;
        }
        wanted_bytes += (size_t)st.st_blocks * 512;
        if (pack_modified_ns(&st) < oldest_ns) {
            oldest_ns = pack_modified_ns(&st);
            free(oldest);
            oldest = xstrdup(entry->d_name);
        }
    }
    return oldest && wanted_bytes > ALL_BYTES_MAX && unlinkat(dirfd(dir), oldest, 0) == 0;
}

void inventory_save(const struct inventory *inventory, const char *scratch, const char *name) {
    SCOPED(mem) char *path = path_of(scratch, name);
    SCOPED(buf) struct buf head = BUF_INIT(sizeof(uint64_t));
    struct err ignored;

    if (inventory->bytes.len > ALL_BYTES_MAX) {
        return;
    }
    while (discard_oldest(scratch, inventory->bytes.len)) {
    }
    codec_u64(ENCODE_TO(&head), &(uint64_t){inventory->bytes.len});
    if (file_write(AT_FDCWD, path, O_CREAT | O_EXCL, buf_span(&head), &ignored) < 0 ||
        file_write(AT_FDCWD, path, O_APPEND, buf_span(&inventory->bytes), &ignored) < 0) {
        unlink(path);
    }
}

void inventory_discard(const char *scratch, const char *name) {
    SCOPED(mem) char *path = path_of(scratch, name);

    unlink(path);
}
