/*
 * file.h - small files read and written whole, and the folders that hold them.
 */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "core/buf.h"
#include "core/err.h"

/* Adds a regular file to `into`. Anything else is refused, so that a FIFO cannot hang the caller;
 * a file over the buffer's limit is -EFBIG. */
int file_read(int dir_fd, const char *path, struct buf *into, struct err *e);

/* Opens a regular file with these open() flags, or says what it is instead. Returns the fd. */
int file_open_regular(int dir_fd, const char *path, int flags, struct err *e);

/* Writes `bytes` to a file opened with O_WRONLY | `flags`. */
int file_write(int dir_fd, const char *path, int flags, struct span bytes, struct err *e);

/* Gives a private file this content, all at once and durably. It takes one writer at a time. */
int file_replace(const char *path, struct span bytes, struct err *e);

/* Makes the folders that lead to `path`, as far as they are missing. */
int file_make_parents(const char *path, mode_t mode, struct err *e);

/* What follows `folder` in `path`: "" or "/...". NULL unless it is that folder or lies in it.
 * Both are normal, and absolute or relative alike; no file is looked at. */
const char *path_within(const char *path, const char *folder);

/* The next entry other than "." and "..". */
struct dirent *dir_next(DIR *dir);

static inline void dir_drop(DIR **dir) {
    if (*dir) {
        closedir(*dir);
    }
}
