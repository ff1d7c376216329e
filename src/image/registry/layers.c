#include "image/registry/layers.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "core/fd.h"
#include "core/mem.h"
#include "image/registry/download.h"
#include "image/store.h"

#define THREADS_MAX 3
#define REPORT_MS 100

struct haul {
    const struct registry *registry;
    const struct manifest *manifest;
    struct intake *intake;
    struct cancel stop; /* fires at the first failure, and when the last layer is in */

    atomic_size_t next, finished;
    atomic_uint_least64_t done_bytes[IMAGE_LAYERS_MAX];
    atomic_bool has_failed;
    struct err failure;
};

static void fail(struct haul *haul, const struct err *why) {
    if (!atomic_exchange(&haul->has_failed, true)) {
        haul->failure = *why;
    }
    eventfd_write(haul->stop.fd, 1);
}

static int add_layer(struct haul *haul, struct registry *registry, size_t index, struct err *e) {
    const struct descriptor *layer = &haul->manifest->layers[index];
    SCOPED(mem) char *path = xasprintf("blobs/%s", layer->digest);
    struct download download = {registry, path, &haul->done_bytes[index]};

    if (blob_add_layer(haul->intake, index, layer, download_source(&download), &haul->stop, e) <
        0) {
        return e->code;
    }
    haul->done_bytes[index] = layer->size;
    if (++haul->finished == haul->manifest->count) {
        eventfd_write(haul->stop.fd, 1);
    }
    return 0;
}

static void *work(void *context) {
    struct haul *haul = context;
    SCOPED(registry) struct registry registry = {0};
    struct err e;

    int r = registry_copy(haul->registry, &haul->stop, &registry, &e);
    for (size_t index; r == 0 && (index = haul->next++) < haul->manifest->count;) {
        r = add_layer(haul, &registry, index, &e);
    }
    if (r < 0) {
        fail(haul, &e);
    }
    return NULL;
}

static void report(const struct haul *haul, const struct notifier *notifier, const char *label) {
    struct notice notice = {.kind = NOTICE_PROGRESS, .text = label};

    for (size_t i = 0; i < haul->manifest->count; i++) {
        notice.done += haul->done_bytes[i];
        notice.total += haul->manifest->layers[i].size;
    }
    notifier->notify(notifier->context, &notice);
}

static void oversee(struct haul *haul, const struct notifier *notifier, const char *label) {
    struct err e;
    int ready;

    do {
        ready = cancel_poll(haul->registry->cancel, &(struct pollfd){haul->stop.fd, POLLIN, 0}, 1,
                            clock_deadline_ms(REPORT_MS), &e);
        report(haul, notifier, label);
    } while (ready == 0);
    if (ready < 0) {
        fail(haul, &e);
    }
}

int layers_pull(const struct registry *registry, const struct manifest *manifest,
                struct intake *intake, const struct notifier *notifier, const char *label,
                struct err *e) {
    SCOPED(fd) int stop = eventfd(0, EFD_CLOEXEC);
    struct haul haul = {registry, manifest, intake, {stop, CLOCK_NEVER}};
    pthread_t threads[THREADS_MAX];
    size_t count = 0;

    if (stop < 0) {
        return err_sys(e, "make an eventfd");
    }
    while (count < MIN(THREADS_MAX, manifest->count) &&
           (errno = pthread_create(&threads[count], NULL, work, &haul)) == 0) {
        count++;
    }
    if (count == 0) {
        return err_sys(e, "start a thread");
    }
    oversee(&haul, notifier, label);
    while (count > 0) {
        pthread_join(threads[--count], NULL);
    }
    if (haul.has_failed) {
        *e = haul.failure;
    }
    return haul.failure.code;
}
