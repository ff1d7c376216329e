#include "base/resolve.h"

#include <sys/syscall.h>

#include "core/fd.h"

#define ATTEMPTS_MAX 10000

int resolve_open(int dir_fd, const char *path, int flags, unsigned rules) {
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = rules};
    int fd, attempts = 0;

    do { /* any rename on the machine makes the kernel doubt a ".." */
        fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
    } while (fd < 0 && errno == EAGAIN && ++attempts < ATTEMPTS_MAX);
    return fd;
}
