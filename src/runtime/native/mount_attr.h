/*
 * mount_attr.h - mount_setattr(2), of Linux 5.12, and its kin, which glibc wraps only from 2.36.
 *
 * Unlike a remount, it reaches the mounts below a folder, so read-only really is.
 */
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/core.h"

enum {
    MOUNT_NO_WRITE = 1,
    MOUNT_NO_SETID = 2,
    MOUNT_NO_DEVICES = 4,

    MOUNT_WRITABLE = MOUNT_NO_SETID | MOUNT_NO_DEVICES,
    MOUNT_READ_ONLY = MOUNT_NO_WRITE | MOUNT_WRITABLE,
};

/* A descriptor for a bind of `path` and all below it, which is not yet mounted anywhere. */
static inline int mount_copy_tree(const char *path) {
    const unsigned clone = 1;
    return (int)syscall(SYS_open_tree, AT_FDCWD, path, clone | O_CLOEXEC | AT_RECURSIVE);
}

/* `path` may be "", for `dir_fd` itself. */
static inline long mount_add_attributes(int dir_fd, const char *path, uint64_t attributes) {
    uint64_t request[4] = {attributes}; /* set, clear, propagation, user namespace */
    return syscall(SYS_mount_setattr, dir_fd, path, AT_EMPTY_PATH | AT_RECURSIVE, request,
                   sizeof request);
}

/* `from` may be "", for `dir_fd` itself. A link at `to` is not followed. */
static inline long mount_move(int dir_fd, const char *from, const char *to) {
    const unsigned from_may_be_empty = 4;
    return syscall(SYS_move_mount, dir_fd, from, AT_FDCWD, to, from_may_be_empty);
}
