#include "runtime/docker/bypass.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/socket.h"
#include "core/fd.h"

#define PATIENCE_MS 60000

int bypass_offer(const char *path) {
    unlink(path);
    SCOPED(fd) int listener = socket_listen_unix(path, &(struct err){0});

    /* The container's root may be anyone here. The folder keeps all others out. */
    return listener >= 0 && chmod(path, 0666) == 0 ? fd_take(&listener) : -1;
}

int bypass_accept(int listener, int attached, const struct cancel *cancel, struct err *e) {
    struct pollfd polled[] = {{listener, POLLIN, 0}, {attached, POLLIN, 0}};

    int r = cancel_poll(cancel, polled, COUNT(polled), clock_deadline_ms(PATIENCE_MS), e);
    if (r <= 0) {
        return r < 0 ? r : err_set(e, -ETIMEDOUT, "the guest gave no sign of life");
    }
    if (!polled[0].revents) {
        return -EAGAIN;
    }
    SCOPED(fd) int stream = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (stream < 0) {
        return err_sys(e, "accept the guest's connection");
    }
    /* A guest that has died by now is met on the stream, as at any later time. */
    send(stream, "", 1, MSG_NOSIGNAL);
    return fd_take(&stream);
}
