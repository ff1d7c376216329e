#include "base/tail.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"

#define KEPT_BYTES (2 * KIB)
#define READ_BYTES (256 * KIB) /* all that can be waiting */

struct tail {
    int fd, stop;
    pthread_t thread;
    pthread_mutex_t lock;
    struct buf text;
};

/* With the lock held. False at the end. */
static bool catch_up(struct tail *tail) {
    ssize_t got = fd_read(tail->fd, &tail->text, READ_BYTES);

    buf_consume(&tail->text, tail->text.len - MIN(tail->text.len, KEPT_BYTES));
    return got > 0 || got == -EAGAIN;
}

static void *follow(void *context) {
    struct tail *tail = context;

    for (bool goes_on = true; goes_on;) {
        struct pollfd polled[] = {{tail->fd, POLLIN, 0}, {tail->stop, POLLIN, 0}};
        poll(polled, COUNT(polled), -1);
        pthread_mutex_lock(&tail->lock);
        goes_on = catch_up(tail) && !polled[1].revents;
        pthread_mutex_unlock(&tail->lock);
    }
    return NULL;
}

int tail_start(struct tail **out, struct err *e) {
    int pair[2];

    if (pipe2(pair, O_CLOEXEC) < 0) {
        return err_sys(e, "make a pipe");
    }
    SCOPED(fd) int ours = pair[0];
    SCOPED(fd) int theirs = pair[1];
    SCOPED(fd) int stop = eventfd(0, EFD_CLOEXEC);
    SCOPED(mem) struct tail *tail = xcalloc(1, sizeof *tail);

    *tail = (struct tail){ours, stop, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .text = BUF_INIT(KEPT_BYTES + READ_BYTES)};
    fd_set_nonblocking(ours);
    if (stop < 0 || (errno = pthread_create(&tail->thread, NULL, follow, tail)) != 0) {
        return err_sys(e, "start a thread");
    }
    fd_take(&ours);
    fd_take(&stop);
    *out = mem_take(&tail);
    return fd_take(&theirs);
}

char *tail_read(struct tail *tail) {
    pthread_mutex_lock(&tail->lock);
    catch_up(tail);
    char *text = xstrdup(buf_text(&tail->text));
    pthread_mutex_unlock(&tail->lock);
    return text;
}

void tail_drop(struct tail **tail) {
    if (*tail) {
        eventfd_write((*tail)->stop, 1);
        pthread_join((*tail)->thread, NULL);
        fd_drop(&(*tail)->fd);
        fd_drop(&(*tail)->stop);
        buf_drop(&(*tail)->text);
        free(mem_take(tail));
    }
}
