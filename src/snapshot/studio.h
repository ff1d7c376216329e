/*
 * studio.h - a project's vault and camera, made ready on a thread.
 *
 * The first snapshot reads every file. Taken while the sandbox starts and the model thinks, it
 * leaves each later one only what has changed.
 */
#pragma once

#include <pthread.h>

#include "base/notice.h"
#include "snapshot/vault/camera.h"

/* Starts zeroed, and must not move. While it is busy, the thread alone may use the first three. */
struct studio {
    struct vault *vault;
    struct camera *camera;
    struct shot first;

    const char *project;
    const struct exclusions *exclusions;
    bool is_busy;
    pthread_t thread;
    int stop_fd, done_fd;
    struct err failure;
};

/* Does nothing the second time. Opens the vault unless the caller has. Both must outlive it. */
void studio_start(struct studio *studio, const char *project, const struct exclusions *exclusions);

/* Fails if the first snapshot did. After a cancel the work goes on. */
int studio_wait(struct studio *studio, const struct notifier *notifier, const struct cancel *cancel,
                struct err *e);

/* Gives up the first snapshot if it is not done. The vault is then the caller's, or NULL. */
void studio_stop(struct studio *studio);

void studio_drop(struct studio *studio);
