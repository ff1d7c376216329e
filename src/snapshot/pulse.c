#include "snapshot/pulse.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "core/fd.h"

static void *beat(void *context) {
    const struct pulse *pulse = context;

    while (poll(&(struct pollfd){pulse->stop_fd, POLLIN, 0}, 1, PULSE_MS) <= 0) {
        futimens(pulse->fd, NULL);
    }
    return NULL;
}

void pulse_start(struct pulse *pulse, int fd) {
    *pulse = (struct pulse){.fd = fd, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    pulse->beats = pulse->stop_fd >= 0 && pthread_create(&pulse->thread, NULL, beat, pulse) == 0;
    if (!pulse->beats) {
        fd_drop(&pulse->stop_fd);
    }
}

void pulse_stop(struct pulse *pulse) {
    if (pulse->beats) {
        eventfd_write(pulse->stop_fd, 1);
        pthread_join(pulse->thread, NULL);
        fd_drop(&pulse->stop_fd);
        pulse->beats = false;
    }
}
