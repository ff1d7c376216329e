#include "runtime/claim.h"

#include "base/paths.h"
#include "base/text.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define LOCK_SUFFIX ".lock"
#define NOTE_MAX (64 * KIB)

static void name_files(struct claim *claim, const char *folder) {
    free(claim->lock_path);
    free(claim->socket_path);
    free(claim->bypass_path);
    claim->lock_path = xasprintf("%s/%s" LOCK_SUFFIX, folder, claim->id);
    claim->socket_path = xasprintf("%s/%s" CLAIM_SOCKET_SUFFIX, folder, claim->id);
    claim->bypass_path = xasprintf("%s/%s.bypass", folder, claim->id);
}

int claim_take(struct claim *claim, struct err *e) {
    if (paths_runtime(&claim->folder, e) < 0) {
        return e->code;
    }
    for (int attempt = 0; attempt < 10; attempt++) {
        text_random_id(claim->id, sizeof claim->id);
        name_files(claim, claim->folder);
        SCOPED(fd) int fd = open(claim->lock_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0) {
            break;
        }
        if (fd_try_lock(fd) == 0) {
            claim->lock = fd_take(&fd);
            return 0;
        }
    }
    return err_sys(e, "make a lock in %s", claim->folder);
}

int claim_note(const struct claim *claim, const char *runtime, const char *note, struct err *e) {
    SCOPED(mem) char *text = xasprintf("%s\n%s", runtime, note);
    ssize_t size = (ssize_t)strlen(text) + 1; /* the NUL ends it, so nothing need be truncated */

    return pwrite(claim->lock, text, (size_t)size, 0) == size
               ? 0
               : err_sys(e, "write %s", claim->lock_path);
}

int claim_forget(const struct claim *claim, struct err *e) {
    return ftruncate(claim->lock, 0) < 0 ? err_sys(e, "empty %s", claim->lock_path) : 0;
}

void claim_release(struct claim *claim, bool all_gone) {
    if (claim->lock >= 0) {
        unlink(claim->socket_path);
        if (all_gone) {
            unlink(claim->bypass_path);
            unlink(claim->lock_path);
        }
    }
    fd_drop(&claim->lock);
    free(claim->folder);
    free(claim->lock_path);
    free(claim->socket_path);
    free(claim->bypass_path);
    *claim = CLAIM_INIT;
}

static void sweep_one(const char *folder, struct span id,
                      bool (*sweep)(const char *id, const char *runtime, const char *note)) {
    SCOPED(buf) struct buf text = BUF_INIT(NOTE_MAX);
    struct claim claim = CLAIM_INIT;
    bool all_gone = true;

    snprintf(claim.id, sizeof claim.id, "%.*s", SPAN_ARG(id));
    name_files(&claim, folder);
    SCOPED(fd) int fd = open(claim.lock_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 && fd_try_lock(fd) == 0 && fd_read_all(fd, &text) == 0) {
        claim.lock = fd_take(&fd);
        char *note = text.ptr ? strchr(text.ptr, '\n') : NULL;
        if (note) {
            *note++ = '\0';
            all_gone = sweep(claim.id, text.ptr, note);
        }
    }
    claim_release(&claim, all_gone);
}

void claim_sweep(const struct claim *own,
                 bool (*sweep)(const char *id, const char *runtime, const char *note)) {
    SCOPED(dir) DIR *dir = opendir(own->folder);

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        struct span name = span_of(entry->d_name);
        struct span id = span_shift(&name, sizeof own->id - 1);
        if (span_is(name, LOCK_SUFFIX) && !span_is(id, own->id)) {
            sweep_one(own->folder, id, sweep);
        }
    }
}
