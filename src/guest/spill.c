#include "guest/spill.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "guest/quota.h"

#define SPILL_FILE_MAX (64 * MIB)
#define SPILL_FILES_OF_ROOM 4 /* the folder holds as much as this many of the largest */

/* Named files are the logs of jobs, many of which may grow at once. */
#define NAMED_FILES_PER_FILE 8

/* Removes the oldest files until the rest are within the limit. /tmp may be memory. */
static void make_room(const char *folder, size_t file_max) {
    SCOPED(dir) DIR *dir = opendir(folder);

    while (dir) {
        char oldest[NAME_MAX + 1] = "";
        int64_t oldest_ns = INT64_MAX;
        size_t total = 0;
        struct stat st;

        rewinddir(dir);
        for (const struct dirent *entry; (entry = dir_next(dir));) {
            if (fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0) {
                continue;
            }
            int64_t changed_ns = st.st_ctim.tv_sec * INT64_C(1000000000) + st.st_ctim.tv_nsec;
            total += (size_t)st.st_size;
            if (changed_ns < oldest_ns) {
                oldest_ns = changed_ns;
                snprintf(oldest, sizeof oldest, "%s", entry->d_name);
            }
        }
        if (total <= (SPILL_FILES_OF_ROOM - 1) * file_max || unlinkat(dirfd(dir), oldest, 0) < 0) {
            return;
        }
    }
}

static void store(struct spill *spill, struct span bytes) {
    struct span kept = span_head(bytes, spill->size_max - spill->size);

    spill->size += kept.len;
    spill->cut |= fd_write_all(spill->fd, kept) < 0 || kept.len < bytes.len;
}

static void open_file(struct spill *spill) {
    struct err e;

    spill->size_max = MIN(SPILL_FILE_MAX, quota_room_bytes() / 16);
    make_room(spill->folder, spill->size_max);
    if (*spill->name) {
        snprintf(spill->path, sizeof spill->path, "%s", spill->name);
        spill->size_max /= NAMED_FILES_PER_FILE;
    } else {
        snprintf(spill->path, sizeof spill->path, "%s/%d.log", spill->folder, getpid());
    }
    if (file_make_parents(spill->path, 0777, &e) == 0) {
        spill->fd = file_open_regular(AT_FDCWD, spill->path, O_WRONLY | O_CREAT | O_TRUNC, &e);
    }
    if (spill->fd < 0) {
        spill->path[0] = '\0';
    }
    store(spill, buf_span(&spill->early));
}

void spill_add(struct spill *spill, struct span bytes) {
    if (spill->cut || (spill->fd < 0 && buf_add(&spill->early, bytes))) {
        return;
    }
    if (spill->fd < 0) {
        open_file(spill);
    }
    store(spill, bytes);
}

void spill_drop(struct spill *spill) {
    buf_drop(&spill->early);
    fd_drop(&spill->fd);
}
