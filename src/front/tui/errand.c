#include "front/tui/errand.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/signals.h"
#include "core/fd.h"
#include "core/mem.h"

int errand_init(struct errand *errand, struct talk *talk, struct err *e) {
    *errand = (struct errand){talk, {-1, -1}, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (errand->done_fd < 0 || pipe2(errand->stop_fds, O_CLOEXEC | O_NONBLOCK) < 0) {
        return err_sys(e, "make a pipe");
    }
    talk->stop_fd = errand->stop_fds[0];
    return 0;
}

void errand_drop(struct errand *errand) {
    fd_drop(&errand->stop_fds[0]);
    fd_drop(&errand->stop_fds[1]);
    fd_drop(&errand->done_fd);
}

static void *work(void *context) {
    struct errand *errand = context;

    if (errand->kind == ERRAND_OPEN) {
        talk_open(errand->talk);
    } else if (errand->kind == ERRAND_TAKE) {
        errand->has_failed = !talk_take(errand->talk, errand->text);
    } else {
        talk_close(errand->talk);
    }
    eventfd_write(errand->done_fd, 1);
    return NULL;
}

/* The signals of the terminal and of job control must interrupt the thread that reads the keys. */
int errand_start(struct errand *errand, enum errand_kind kind, char *text, struct err *e) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t blocked, former;

    errand->kind = kind;
    errand->text = text;
    errand->has_failed = false;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        sigaddset(&blocked, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &former);
    int failure = pthread_create(&errand->thread, NULL, work, errand);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (failure) {
        free(mem_take(&errand->text));
        return err_set(e, -failure, "start a thread: %s", strerror(failure));
    }
    errand->is_running = true;
    return 0;
}

void errand_stop(const struct errand *errand, int signal_number) {
    ssize_t put = write(errand->stop_fds[1], &(unsigned char){(unsigned char)signal_number}, 1);

    (void)put; /* a full pipe is readable already */
}

void errand_join(struct errand *errand) {
    pthread_join(errand->thread, NULL);
    errand->is_running = false;
    free(mem_take(&errand->text));
    eventfd_read(errand->done_fd, &(eventfd_t){0});
    signals_take(errand->stop_fds[0]);
}
