#include "snapshot/studio.h"

#include <sys/eventfd.h>

#include "core/fd.h"

#define SILENT_WAIT_MS 1000

static void get_ready(struct studio *studio, const struct cancel *cancel) {
    struct err e;

    if (!studio->vault && vault_open(studio->project, VAULT_CREATE, &studio->vault, &e) < 0) {
        studio->failure = e;
        return;
    }
    studio->camera = camera_new(studio->vault, studio->exclusions);
    if (camera_take(studio->camera, NULL, 0, cancel, &studio->first, &e) < 0) {
        studio->failure = e;
    }
}

static void *work(void *context) {
    struct studio *studio = context;

    get_ready(studio, &(struct cancel){studio->stop_fd, CLOCK_NEVER});
    eventfd_write(studio->done_fd, 1);
    return NULL;
}

static void close_signs(struct studio *studio) {
    fd_drop(&studio->stop_fd);
    fd_drop(&studio->done_fd);
}

void studio_start(struct studio *studio, const char *project, const struct exclusions *exclusions) {
    if (studio->project) {
        return;
    }
    studio->project = project;
    studio->exclusions = exclusions;
    studio->stop_fd = eventfd(0, EFD_CLOEXEC);
    studio->done_fd = eventfd(0, EFD_CLOEXEC);
    studio->is_busy = studio->stop_fd >= 0 && studio->done_fd >= 0 &&
                      pthread_create(&studio->thread, NULL, work, studio) == 0;
    if (!studio->is_busy) {
        close_signs(studio);
        get_ready(studio, NULL);
    }
}

int studio_wait(struct studio *studio, const struct notifier *notifier, const struct cancel *cancel,
                struct err *e) {
    struct pollfd done = {studio->done_fd, POLLIN, 0};

    int r =
        studio->is_busy ? cancel_poll(cancel, &done, 1, clock_deadline_ms(SILENT_WAIT_MS), e) : 1;
    if (r == 0) {
        notify(notifier, NOTICE_INFO, "waiting for the first snapshot of %s", studio->project);
        r = cancel_poll(cancel, &done, 1, CLOCK_NEVER, e);
    }
    if (r < 0) {
        return r;
    }
    studio_stop(studio);
    if (studio->failure.code < 0) {
        *e = studio->failure;
    }
    return studio->failure.code;
}

void studio_stop(struct studio *studio) {
    if (studio->is_busy) {
        eventfd_write(studio->stop_fd, 1);
        pthread_join(studio->thread, NULL);
        close_signs(studio);
        studio->is_busy = false;
    }
}

void studio_drop(struct studio *studio) {
    studio_stop(studio);
    shot_drop(&studio->first);
    camera_drop(&studio->camera);
    vault_drop(&studio->vault);
}
