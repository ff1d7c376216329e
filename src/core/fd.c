#include "core/fd.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef SYS_close_range
#define SYS_close_range 436 /* the same on every architecture */
#endif

ssize_t fd_read(int fd, struct buf *into, size_t len) {
    char probe;
    len = MIN(len, buf_room(into));
    char *room = len > 0 ? buf_reserve(into, len) : &probe;

    ssize_t got;
    do {
        got = read(fd, room, MAX(len, 1));
    } while (got < 0 && errno == EINTR);
    if (got <= 0) {
        return got < 0 ? -errno : 0;
    }
    if (len == 0) {
        return -EFBIG;
    }
    buf_commit(into, (size_t)got);
    return got;
}

int fd_read_all(int fd, struct buf *into) {
    ssize_t got;
    do {
        got = fd_read(fd, into, MAX(into->len, 4 * KIB));
    } while (got > 0);
    return (int)got;
}

int fd_write_all(int fd, struct span bytes) {
    while (bytes.len > 0) {
        ssize_t put = write(fd, bytes.ptr, bytes.len);
        if (put >= 0) {
            span_shift(&bytes, (size_t)put);
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int fd_set_nonblocking(int fd) {
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ? -errno : 0;
}

int fd_try_lock(int fd) {
    struct stat st;

    if (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &st) < 0) {
        return -errno;
    }
    return st.st_nlink > 0 ? 0 : -ENOENT;
}

bool fd_fill_stdio(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) {
            return false;
        }
    }
    return true;
}

void fd_close_from(int first) {
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) {
        return;
    }
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (int fd = first; fd < (int)MIN(limit.rlim_cur, 65536); fd++) {
        close(fd);
    }
}
