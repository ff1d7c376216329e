#include "core/fd.h"
#include "core/mem.h"
#include "image/depot.h"
#include "image/intake.h"
#include "image/layout.h"
#include "image/platform.h"
#include "image/store.h"

/* Its config has no time in it, so the same tar is always the same image. */
static int import_root(struct slot *draft, const char *name, const struct cancel *cancel,
                       struct err *e) {
    SCOPED(intake) struct intake *intake = NULL;
    SCOPED(mem)
    char *config = xasprintf("{\"architecture\":\"" PLATFORM_ARCHITECTURE "\",\"os\":\"linux\","
                             "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[\"%s\"]}}",
                             draft->digest);

    if (intake_begin(span_of(config), 1, &intake, e) < 0 ||
        intake_adopt_layer(intake, 0, draft, e) < 0) {
        return e->code;
    }
    return intake_finish(intake, name, cancel, e);
}

/* What kind of tar it is shows only at its end, and a pipe is read but once. So it is unpacked as
 * a layer, which is then either kept or read as a layout. */
static int import_tar(struct feed *feed, const char *name, struct err *e) {
    SCOPED(slot) struct slot draft = SLOT_INIT;
    struct reading *reading = feed->reading;
    struct budget budget = {0};

    if (slot_claim(&draft, NULL, reading->cancel, e) < 0 ||
        slot_unpack(&draft, feed_source(feed), &budget, reading->cancel, e) < 0) {
        return e->code;
    }
    SCOPED(fd) int folder = openat(draft.fd, DEPOT_LAYER_FILES, O_RDONLY | O_CLOEXEC);
    if (folder < 0) {
        return err_sys(e, "open what was unpacked");
    }
    if (budget.entries == 0) {
        return err_set(e, -EBADMSG, "it is empty");
    }
    if (!layout_is_at(folder)) {
        return import_root(&draft, name, reading->cancel, e);
    }
    notify(reading->notifier, NOTICE_PROGRESS_END, "%s", reading->label);
    *reading = (struct reading){reading->notifier, reading->cancel, "unpacking its layers"};
    return layout_import(folder, name, reading, e);
}

static int import(const char *path, const char *name, struct reading *reading, struct err *e) {
    /* Not blocking, since a FIFO may have no writer yet, and Ctrl-C must still be heard. */
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    SCOPED(feed) struct feed feed = FEED_INIT(fd, reading);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return err_sys(e, "open it");
    }
    if (isatty(fd)) {
        return err_set(e, -ENOTTY, "it is a terminal. Pipe a tar into it");
    }
    if (!S_ISDIR(st.st_mode)) {
        reading->total = S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0;
        return import_tar(&feed, name, e);
    }
    return layout_is_at(fd) ? layout_import(fd, name, reading, e)
                            : err_set(e, -EISDIR,
                                      "that folder is no OCI layout. If it is a root, use: tar -C "
                                      "FOLDER -c . | hutch image import - NAME");
}

int image_import(const char *path, const char *name, const struct notifier *notifier,
                 const struct cancel *cancel, struct err *e) {
    SCOPED(mem) char *label = xasprintf("importing %s", name);
    struct reading reading = {notifier, cancel, label};

    if (strchr(name, '@')) {
        return err_set(e, -EINVAL, "only a pull can give a name with a digest. Use NAME:TAG");
    }
    if (intake_prepare(name, e) < 0) {
        return e->code;
    }
    int r = import(path, name, &reading, e);
    notify(notifier, NOTICE_PROGRESS_END, "%s", reading.label);
    if (r < 0 && !cancel_is_cause(r)) {
        err_wrap(e, "import %.200s", strcmp(path, "-") == 0 ? "standard input" : path);
    }
    return intake_conclude(r, e);
}
