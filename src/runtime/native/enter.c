#include "runtime/native/enter.h"

#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "runtime/capabilities.h"
#include "runtime/runtime.h"

#define NAMESPACES \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

/* What the child sends back. Its pointers hold in the parent, of which it is a copy. */
struct failure {
    const char *action;
    const struct step *step;
    int number;
};

static void require(int keeper, bool ok, const char *action, const struct step *step) {
    if (!ok) {
        struct failure failure = {action, step, errno};
        fd_write_all(keeper, (struct span){(const char *)&failure, sizeof failure});
        _exit(1);
    }
}

static bool raise_loopback(void) {
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    SCOPED(fd) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0;
}

/* Only root keeps capabilities across exec by itself; for anyone else they must be ambient. */
static bool limit_capabilities(void) {
#define BIT(name) | 1U << CAP_##name
    const uint32_t kept = 0 SANDBOX_CAPABILITIES(BIT);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{kept, kept, kept}};

    for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++) {
        if (!((uint64_t)kept >> number & 1) && prctl(PR_CAPBSET_DROP, number) < 0) {
            return false;
        }
    }
    if (syscall(SYS_capset, &header, sets) < 0) {
        return false;
    }
    for (unsigned long number = 0; number < 32; number++) {
        if ((kept >> number & 1) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0) {
            return false;
        }
    }
    return true;
}

/* Nothing here may allocate or use stdio. */
static _Noreturn void child(const struct entrance *entrance, int keeper) {
    int stream = entrance->stream;
    char go;

    /* Should the keeper die before this takes effect, the read says so. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (read(keeper, &go, 1) != 1) {
        _exit(1);
    }
    if (getuid() == 0) {
        syscall(SYS_setgroups, 0, NULL);
    }
    umask(0);
    require(keeper, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
            "make the mounts private", NULL);
    const struct step *failed = plan_apply(entrance->plan);
    require(keeper, !failed, NULL, failed);
    require(keeper, raise_loopback(), "bring up loopback", NULL);
    require(keeper, sethostname(GUEST_HOSTNAME, strlen(GUEST_HOSTNAME)) == 0, "set the host name",
            NULL);
    require(keeper, limit_capabilities(), "drop capabilities", NULL);
    require(keeper,
            setsid() >= 0 && dup2(stream, STDIN_FILENO) >= 0 && dup2(stream, STDOUT_FILENO) >= 0 &&
                dup2(entrance->diagnostics, STDERR_FILENO) >= 0,
            "hand over the stream", NULL);
    execve(GUEST_PATH, (char *[]){GUEST_NAME, NULL}, entrance->env);
    require(keeper, false, "run the guest", NULL);
    _exit(1);
}

static int write_proc(pid_t pid, const char *name, struct span text, struct err *e) {
    SCOPED(mem) char *path = xasprintf("/proc/%d/%s", pid, name);
    return file_write(AT_FDCWD, path, 0, text, e);
}

/* Root maps every id that it has itself, each to the same number. */
static int map_all(pid_t pid, const char *name, struct err *e) {
    SCOPED(mem) char *own_path = xasprintf("/proc/self/%s", name);
    SCOPED(buf) struct buf own = BUF_INIT(16 * KIB);
    SCOPED(buf) struct buf map = BUF_INIT(16 * KIB);

    if (file_read(AT_FDCWD, own_path, &own, e) < 0) {
        return e->code;
    }
    for (char *next = own.ptr; next && *next; next += strspn(next, "\n")) {
        unsigned long first = strtoul(next, &next, 10);
        strtoul(next, &next, 10);
        buf_printf(&map, "%lu %lu %lu\n", first, first, strtoul(next, &next, 10));
    }
    return write_proc(pid, name, buf_span(&map), e);
}

static int map_one(pid_t pid, const char *name, unsigned id, struct err *e) {
    SCOPED(mem) char *map = xasprintf("%u %u 1\n", id, id);
    return write_proc(pid, name, span_of(map), e);
}

static int map_ids(pid_t pid, struct err *e) {
    bool failed = geteuid() == 0 ? map_all(pid, "uid_map", e) < 0 || map_all(pid, "gid_map", e) < 0
                                 : write_proc(pid, "setgroups", span_of("deny"), e) < 0 ||
                                       map_one(pid, "uid_map", geteuid(), e) < 0 ||
                                       map_one(pid, "gid_map", getegid(), e) < 0;
    return failed ? err_wrap(e, "map the user") : 0;
}

int enter_prepare(struct entrance *entrance, pid_t *out, struct err *e) {
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        return err_sys(e, "make a socket pair");
    }
    SCOPED(fd) int ours = pair[0];
    SCOPED(fd) int theirs = pair[1];

    /* With no stack given, clone() returns twice, like fork(). */
    pid_t pid = (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid < 0) {
        return err_sys(e, "create namespaces");
    }
    if (pid == 0) {
        close(ours);
        child(entrance, theirs);
    }
    *out = pid;
    entrance->child = fd_take(&ours);
    return map_ids(pid, e);
}

/* The child's end closes when it runs the guest, so silence is success. */
int enter_proceed(struct entrance *entrance, struct err *e) {
    int fd = entrance->child;
    SCOPED(buf) struct buf record = BUF_INIT(sizeof(struct failure));
    struct failure failure;

    if (fd_write_all(fd, span_of("!")) < 0 || fd_read_all(fd, &record) < 0) {
        return err_sys(e, "set up the namespaces");
    }
    if (record.len < sizeof failure) {
        return 0;
    }
    memcpy(&failure, record.ptr, sizeof failure);
    SCOPED(mem) char *action = failure.step ? step_describe(failure.step) : xstrdup(failure.action);
    entrance->advice = failure.step ? failure.step->advice : NULL;
    errno = failure.number;
    return err_sys(e, "%s", action);
}

void entrance_drop(struct entrance *entrance) {
    fd_drop(&entrance->stream);
    fd_drop(&entrance->diagnostics);
    fd_drop(&entrance->child);
}
