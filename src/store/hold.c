#include "store/hold.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Each id has a byte of its own, up to eight characters. Every release must choose the same. */
static struct flock lock_of(const char *id) {
    uint64_t offset = 0;

    for (; *id; id++) {
        offset = (offset * 131 + (unsigned char)*id) % ((uint64_t)1 << 56);
    }
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = 1};
}

static int open_holds(struct store *store, int flags) {
    if (store->holds_fd < 0) {
        store->holds_fd = open(store->holds_path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (store->holds_fd >= 0 && (flags & O_CREAT)) {
            fchmod(store->holds_fd, 0600); /* whatever the umask took */
        }
    }
    return store->holds_fd;
}

int hold_take(struct store *store, const char *id, struct err *e) {
    struct flock lock = lock_of(id);

    if (open_holds(store, O_CREAT) >= 0 && fcntl(store->holds_fd, F_OFD_SETLK, &lock) == 0) {
        return 0;
    }
    if (errno != EAGAIN) {
        return database_blame(store->holds_path, errno, e);
    }
    return err_set(e, -EBUSY, "conversation %s is in use by another hutch; end that one first", id);
}

bool hold_is_anothers(struct store *store, const char *id) {
    struct flock lock = lock_of(id);

    return open_holds(store, 0) >= 0 && fcntl(store->holds_fd, F_OFD_GETLK, &lock) == 0 &&
           lock.l_type != F_UNLCK;
}
