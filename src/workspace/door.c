#include "workspace/door.h"

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define RETRY_MS 5
#define SILENT_MS 3000

int door_try(const char *folder) {
    SCOPED(mem) char *path = xasprintf("%s/" DOOR_NAME, folder);
    SCOPED(fd) int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    int r = fd < 0 ? -errno : fd_try_lock(fd);
    return r < 0 ? r : fd_take(&fd);
}

int door_enter(const char *folder, const struct notifier *notifier, const struct cancel *cancel,
               struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/" DOOR_NAME, folder);
    int64_t tell_at_ms = clock_deadline_ms(SILENT_MS);

    for (;;) {
        if (file_make_parents(path, 0700, e) < 0) {
            return e->code;
        }
        int door = door_try(folder);
        if (door >= 0) {
            return door;
        }
        if (door != -EWOULDBLOCK && door != -ENOENT) {
            return err_set(e, door, "lock %s: %s", path, strerror(-door));
        }
        if (clock_now_ms() > tell_at_ms) {
            tell_at_ms = CLOCK_NEVER;
            notify(notifier, NOTICE_INFO,
                   "waiting for another hutch, which is setting up or stopping this workspace");
        }
        if (cancel_sleep(cancel, RETRY_MS, e) < 0) {
            return e->code;
        }
    }
}
