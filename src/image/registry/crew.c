#include "image/registry/crew.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"
#include "image/registry/download.h"
#include "image/store.h"

#define THREADS_MAX 3
#define REPORT_MS 100

struct crew {
    const struct registry *registry;
    const struct manifest *manifest;
    struct intake *intake;
    struct cancel stop; /* fires at the first failure, and when the last layer is in */

    atomic_size_t next, finished;
    atomic_uint_least64_t done_bytes[IMAGE_LAYERS_MAX];
    atomic_bool has_failed;
    struct err failure;
};

static void fail(struct crew *crew, const struct err *why) {
    if (!atomic_exchange(&crew->has_failed, true)) {
        crew->failure = *why;
    }
    eventfd_write(crew->stop.fd, 1);
}

static int add_layer(struct crew *crew, struct registry *registry, size_t index, struct err *e) {
    const struct descriptor *layer = &crew->manifest->layers[index];
    SCOPED(mem) char *path = xasprintf("blobs/%s", layer->digest);
    struct download download = {registry, path, &crew->done_bytes[index]};

    if (blob_add_layer(crew->intake, index, layer, download_source(&download), &crew->stop, e) <
        0) {
        return e->code;
    }
    crew->done_bytes[index] = layer->size;
    if (++crew->finished == crew->manifest->count) {
        eventfd_write(crew->stop.fd, 1);
    }
    return 0;
}

static void *work(void *context) {
    struct crew *crew = context;
    SCOPED(registry) struct registry registry = {0};
    struct err e;

    int r = registry_copy(crew->registry, &crew->stop, &registry, &e);
    for (size_t index; r == 0 && (index = crew->next++) < crew->manifest->count;) {
        r = add_layer(crew, &registry, index, &e);
    }
    if (r < 0) {
        fail(crew, &e);
    }
    return NULL;
}

static void report(const struct crew *crew, const struct notifier *notifier, const char *label) {
    struct notice notice = {.kind = NOTICE_PROGRESS, .text = label};

    for (size_t i = 0; i < crew->manifest->count; i++) {
        notice.done += crew->done_bytes[i];
        notice.total += crew->manifest->layers[i].size;
    }
    notifier->notify(notifier->context, &notice);
}

static void oversee(struct crew *crew, const struct notifier *notifier, const char *label) {
    struct err e;
    int ready;

    do {
        ready = cancel_poll(crew->registry->cancel, &(struct pollfd){crew->stop.fd, POLLIN, 0}, 1,
                            clock_deadline_ms(REPORT_MS), &e);
        report(crew, notifier, label);
    } while (ready == 0);
    if (ready < 0) {
        fail(crew, &e);
    }
}

int crew_add_layers(const struct registry *registry, const struct manifest *manifest,
                    struct intake *intake, const struct notifier *notifier, const char *label,
                    struct err *e) {
    SCOPED(fd) int stop = eventfd(0, EFD_CLOEXEC);
    struct crew crew = {registry, manifest, intake, {stop, CLOCK_NEVER}};
    pthread_t threads[THREADS_MAX];
    size_t count = 0;

    if (stop < 0) {
        return err_sys(e, "make an eventfd");
    }
    while (count < MIN(THREADS_MAX, manifest->count) &&
           (errno = pthread_create(&threads[count], NULL, work, &crew)) == 0) {
        count++;
    }
    if (count == 0) {
        return err_sys(e, "start a thread");
    }
    oversee(&crew, notifier, label);
    while (count > 0) {
        pthread_join(threads[--count], NULL);
    }
    if (crew.has_failed) {
        *e = crew.failure;
    }
    return crew.failure.code;
}
