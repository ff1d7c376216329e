/*
 * syncfs() is by far the quickest way to flush thousands of files, but it also waits for all that
 * other programs have written. So a few files are flushed one by one.
 */
#include "image/flush.h"

#include "core/fd.h"
#include "core/file.h"

#define FEW 64

struct batch {
    int fds[FEW];
    size_t count;
};

static void batch_drop(struct batch *batch) {
    while (batch->count > 0) {
        fd_drop(&batch->fds[--batch->count]);
    }
}

/* Returns its descriptor, or -1 if it is closed to us or one too many. */
static int add(struct batch *batch, int dir_fd, const char *name) {
    int fd = batch->count < FEW ? openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;

    if (fd >= 0) {
        batch->fds[batch->count++] = fd;
    }
    return fd;
}

/* What has no content goes to the disk with its folder. */
static bool add_folder(struct batch *batch, int dir_fd, const char *name) {
    int fd = add(batch, dir_fd, name);
    SCOPED(dir) DIR *dir = fd < 0 ? NULL : fdopendir(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    bool is_whole = dir != NULL;

    for (const struct dirent *entry; is_whole && (entry = dir_next(dir));) {
        is_whole = entry->d_type == DT_DIR   ? add_folder(batch, fd, entry->d_name)
                   : entry->d_type == DT_REG ? add(batch, fd, entry->d_name) >= 0
                                             : entry->d_type != DT_UNKNOWN;
    }
    return is_whole;
}

static int flush_batch(const struct batch *batch) {
    /* Begun together, they share one commit of the journal. */
    for (size_t i = 0; i < batch->count; i++) {
        sync_file_range(batch->fds[i], 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    for (size_t i = 0; i < batch->count; i++) {
        if (fsync(batch->fds[i]) < 0) {
            return -1;
        }
    }
    return 0;
}

int flush_layers(const struct slot *layers, size_t count, struct err *e) {
    SCOPED(batch) struct batch batch = {0};
    bool are_few = add(&batch, layers->fd, "..") >= 0;

    for (size_t i = 0; are_few && i < count; i++) {
        are_few = layers[i].fd < 0 || add_folder(&batch, layers[i].fd, ".");
    }
    return (are_few ? flush_batch(&batch) : syncfs(layers->fd)) < 0
               ? err_sys(e, "write the layers to the disk")
               : 0;
}
