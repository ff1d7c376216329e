/*
 * fd.h - file descriptors: who closes them, and reads and writes that finish the job.
 *
 * These return a negative errno and no words, since only the caller knows what the file is.
 */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "core/buf.h"

static inline void fd_drop(int *fd) {
    int saved = errno;
    if (*fd >= 0) {
        close(*fd);
    }
    *fd = -1;
    errno = saved;
}

static inline int fd_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* One read of at most `len` bytes onto the end of `into`: how many came, 0 at the end of the file,
 * or -EFBIG if `into` is full. */
ssize_t fd_read(int fd, struct buf *into, size_t len);

/* Reads to the end of the file; -EFBIG if that is more than `into` takes. */
int fd_read_all(int fd, struct buf *into);

/* Writes everything, waiting if the descriptor is non-blocking. */
int fd_write_all(int fd, struct span bytes);

int fd_set_nonblocking(int fd);

/* Takes the sole flock() without waiting: -EWOULDBLOCK if another has it, and -ENOENT if its last
 * holder has removed the file since it was opened. */
int fd_try_lock(int fd);

/* Opens /dev/null as each of stdin, stdout and stderr that is closed. Otherwise the next socket
 * would take that number, and pass for the stream. */
bool fd_fill_stdio(void);

/* Closes every descriptor from `first` up. Safe between fork and exec. */
void fd_close_from(int first);
