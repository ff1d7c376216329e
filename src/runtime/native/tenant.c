#include "runtime/native/tenant.h"

#include <signal.h>
#include <sys/syscall.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define PATIENCE_MS 60000
#define START_TIME_FIELD 20 /* counted from the end of the name, which may hold anything */

char *tenant_describe(pid_t pid) {
    SCOPED(mem) char *path = xasprintf("/proc/%d/stat", pid);
    SCOPED(buf) struct buf stat = BUF_INIT(4 * KIB);
    SCOPED(buf) struct buf boot = BUF_INIT(KIB);
    struct span field = span_of("");
    struct err ignored;

    if (file_read(AT_FDCWD, path, &stat, &ignored) < 0 || !strrchr(buf_text(&stat), ')')) {
        return NULL;
    }
    struct span rest = span_of(strrchr(buf_text(&stat), ')'));
    for (int i = 0; i <= START_TIME_FIELD && span_split(&rest, ' ', &field); i++) {
    }
    file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot, &ignored);
    return xasprintf("%d %.*s %s", pid, SPAN_ARG(field), buf_text(&boot));
}

int tenant_evict(const char *description, const struct cancel *cancel, struct err *e) {
    pid_t pid = (pid_t)strtol(description, NULL, 10);

    /* Opened first, so that the process that is looked at is the one that is signalled. */
    SCOPED(fd) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int why_not = errno;
    SCOPED(mem) char *present = tenant_describe(pid);
    if (!present || strcmp(present, description) != 0) {
        return 0;
    }
    if (fd < 0) {
        errno = why_not;
        return errno == ESRCH ? 0 : err_sys(e, "wait for process %d", pid);
    }
    syscall(SYS_pidfd_send_signal, fd, SIGKILL, NULL, 0);
    int r =
        cancel_poll(cancel, &(struct pollfd){fd, POLLIN, 0}, 1, clock_deadline_ms(PATIENCE_MS), e);
    return r != 0 ? MIN(r, 0)
                  : err_set(e, -EBUSY,
                            "the workspace's last sandbox, process %d, is still ending. Try again "
                            "when it has",
                            pid);
}
