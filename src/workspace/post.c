#include "workspace/post.h"

#include <signal.h>

#include "core/fd.h"
#include "core/mem.h"

#define RETRY_MS 5
#define VACATE_PATIENCE_MS 90000

static int open_post(const char *folder, int flags) {
    SCOPED(mem) char *path = xasprintf("%s/keeper", folder);

    return open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* -1 if there is none, and 0 if it lives where we cannot see it: in another container. */
static pid_t holder_of(int post) {
    struct flock lock = {.l_type = F_WRLCK};

    return fcntl(post, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK ? -1 : MAX(lock.l_pid, 0);
}

int post_take(const char *folder, const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int post = open_post(folder, O_RDWR | O_CREAT);

    while (post < 0 || fcntl(post, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0) {
        if (post < 0 || (errno != EAGAIN && errno != EACCES)) {
            return err_sys(e, "lock the workspace in %s", folder);
        }
        if (cancel_sleep(cancel, RETRY_MS, e) < 0) {
            return e->code;
        }
    }
    if (ftruncate(post, 0) < 0) {
        return err_sys(e, "write in %s", folder);
    }
    /* A client that has gone holds the door no more, and another may be removing the workspace. */
    return cancel_check(cancel, e) < 0 ? e->code : fd_take(&post);
}

int post_announce(int post, const char *socket_path, struct err *e) {
    int r = fd_write_all(post, span_of(socket_path));

    return r < 0 ? err_set(e, r, "write down the keeper's address: %s", strerror(-r)) : 0;
}

char *post_find_keeper(const char *folder) {
    SCOPED(fd) int post = open_post(folder, O_RDONLY);
    SCOPED(buf) struct buf address = BUF_INIT(PATH_MAX);

    if (holder_of(post) < 0) {
        return NULL;
    }
    fd_read_all(post, &address);
    return xstrdup(buf_text(&address));
}

int post_vacate(const char *folder, const struct cancel *cancel, struct err *e) {
    SCOPED(fd) int post = open_post(folder, O_RDONLY);
    int64_t deadline_ms = clock_deadline_ms(VACATE_PATIENCE_MS);

    for (pid_t told = -1, keeper; (keeper = holder_of(post)) >= 0; told = keeper) {
        if (keeper == 0) {
            return err_set(e, -EBUSY, "its keeper runs in another container; stop it from there");
        }
        if (keeper != told && kill(keeper, SIGTERM) < 0 && errno != ESRCH) {
            return err_sys(e, "signal its keeper, process %d", keeper);
        }
        if (clock_now_ms() > deadline_ms) {
            return err_set(e, -ETIMEDOUT, "its keeper does not stop; end it with: kill -KILL %d",
                           keeper);
        }
        if (cancel_sleep(cancel, RETRY_MS, e) < 0) {
            return e->code;
        }
    }
    return 0;
}
