#include "guest/warden.h"

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "guest/filter.h"

/* From <linux/seccomp.h>, which musl-gcc does not see. */
struct question {
    uint64_t id;
    uint32_t pid, flags;
    int32_t number;
    uint32_t architecture;
    uint64_t instruction, arguments[6];
};

struct answer {
    uint64_t id;
    int64_t value;
    int32_t error;
    uint32_t flags;
};

#define RECEIVE _IOWR('!', 0, struct question)
#define SEND _IOWR('!', 1, struct answer)

struct warden {
    struct identity user;
    sem_t confined;
    int listener;
};

/* Docker's own filter forbids process_vm_readv(). */
static bool read_path(pid_t pid, uint64_t address, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "/proc/%d/mem", pid);
    SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

    ssize_t got = fd < 0 ? -1 : pread(fd, path, PATH_MAX, (off_t)address);
    errno = got < 0 ? errno : ENAMETOOLONG;
    return got > 0 && memchr(path, '\0', (size_t)got);
}

/* Opens what `path` means to that process; with no path, its descriptor itself. */
static int open_as(pid_t pid, int dir_fd, const char *path) {
    const char *own = path ? path_within(path, "/proc/self") : NULL;
    char name[PATH_MAX + 64];

    if (own) {
        snprintf(name, sizeof name, "/proc/%d%s", pid, own);
    } else if (path && (*path == '/' || *path == '\0')) {
        snprintf(name, sizeof name, "%s", path);
    } else if (path && dir_fd == AT_FDCWD) {
        snprintf(name, sizeof name, "/proc/%d/cwd/%s", pid, path);
    } else {
        snprintf(name, sizeof name, "/proc/%d/fd/%d%s%s", pid, dir_fd, path ? "/" : "",
                 path ? path : "");
    }
    return open(name, O_PATH | O_CLOEXEC);
}

/* The file is opened once, so it cannot be a folder when looked at and a program when changed. */
static bool carry_out(const struct question *question) {
    bool has_fd = question->number == SYS_fchmod || question->number == SYS_fchmodat;
    bool has_path = question->number != SYS_fchmod;
    const uint64_t *argument = question->arguments;
    pid_t pid = (pid_t)question->pid;
    char path[PATH_MAX];
    struct stat st;

    int dir_fd = has_fd ? (int)*argument++ : AT_FDCWD;
    if (has_path && !read_path(pid, *argument++, path)) {
        return false;
    }
    SCOPED(fd) int fd = open_as(pid, dir_fd, has_path ? path : NULL);
    if (fd < 0 || fstat(fd, &st) < 0) {
        return false;
    }
    mode_t kept = S_ISVTX | 0777 | (S_ISDIR(st.st_mode) ? S_ISGID : 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return chmod(path, (mode_t)*argument & kept) == 0;
}

static void *attend(void *context) {
    struct warden *warden = context;

    while (sem_wait(&warden->confined) < 0) {
    }
    while (warden->listener >= 0) {
        struct question question = {0};
        if (syscall(SYS_ioctl, warden->listener, RECEIVE, &question) < 0) {
            if (errno != EINTR && errno != ENOENT) {
                fd_drop(&warden->listener); /* and such calls fail from now on */
            }
            continue;
        }
        bool done = identity_lend_to_thread(&warden->user) && carry_out(&question);
        syscall(SYS_ioctl, warden->listener, SEND,
                &(struct answer){question.id, .error = done ? 0 : -errno});
    }
    return NULL;
}

int warden_confine(const struct identity *user, struct err *e) {
    struct warden *warden = xcalloc(1, sizeof *warden); /* the thread's, for good */
    pthread_t thread;

    warden->user = *user;
    sem_init(&warden->confined, 0, 0);
    errno = pthread_create(&thread, NULL, attend, warden);
    if (errno) {
        return err_sys(e, "start a thread");
    }
    return filter_confine(&warden->listener, e) < 0 ? e->code : sem_post(&warden->confined);
}
