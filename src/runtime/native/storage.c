#include "runtime/native/storage.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/json.h"
#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "runtime/native/tenant.h"

#define VERSION 1
#define KEPT_NAME "native"
#define RECORD "root.json"
#define TENANT "guest"

#define LOCK_PATIENCE_MS 60000
#define LOCK_RETRY_MS 10

static int open_folder(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int make_and_lock(struct storage *storage, const char *path, const struct cancel *cancel,
                         struct err *e) {
    for (int64_t deadline_ms = clock_deadline_ms(LOCK_PATIENCE_MS); clock_now_ms() < deadline_ms;) {
        if (mkdir(path, 0700) < 0 && errno != EEXIST) {
            return err_sys(e, "make the folder %s", path);
        }
        SCOPED(fd) int fd = open_folder(path);
        if (fd < 0 && errno != ENOENT) {
            return err_sys(e, "open %s", path);
        }
        if (fd >= 0 && fd_try_lock(fd) == 0) {
            storage->lock = fd_take(&fd);
            storage->path = realpath(path, NULL);
            return storage->path ? 0 : err_sys(e, "find %s", path);
        }
        if (cancel_sleep(cancel, LOCK_RETRY_MS, e) < 0) {
            return e->code;
        }
    }
    return err_set(e, -EBUSY, "another sandbox is using %s; stop that one first", path);
}

static int read_record(struct storage *storage, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(64 * KIB);
    SCOPED(json) json_t *record = NULL;

    int r = file_read(storage->lock, RECORD, &text, e);
    if (r < 0) {
        return r == -ENOENT ? 0 : err_wrap(e, "%s", storage->path);
    }
    json_parse(buf_span(&text), &record, e);
    uint64_t version = json_get_count(record, "version");
    if (version > VERSION) {
        return err_set(e, -EPROTONOSUPPORT,
                       "%s is in format %ju, and this hutch knows only %d. Use a later hutch",
                       storage->path, (uintmax_t)version, VERSION);
    }
    if (version == 0 || !*json_get_text(record, "image")) {
        return err_set(e, -EBADMSG,
                       "%s/" RECORD " is damaged. Remove the workspace with `hutch sandbox stop "
                       "NAME --rm`",
                       storage->path);
    }
    storage->image = xstrdup(json_get_text(record, "image"));
    storage->image_name = xstrdup(json_get_text(record, "name"));
    return 0;
}

static int evict_tenant(const struct storage *storage, const struct cancel *cancel, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(KIB);

    int r = file_read(storage->lock, TENANT, &text, e);
    if (r < 0) {
        return r == -ENOENT ? 0 : err_wrap(e, "%s", storage->path);
    }
    return tenant_evict(buf_text(&text), cancel, e);
}

int storage_open_kept(struct storage *storage, const char *kept, const struct cancel *cancel,
                      struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/" KEPT_NAME, kept);

    storage->is_kept = true;
    if (make_and_lock(storage, path, cancel, e) < 0 || read_record(storage, e) < 0) {
        return e->code;
    }
    return evict_tenant(storage, cancel, e);
}

int storage_record_image(struct storage *storage, const char *image, const char *name,
                         struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(64 * KIB);
    SCOPED(json)
    json_t *record = json_pack("{s:i, s:s, s:o}", "version", VERSION, "image", image, "name",
                               json_text_of(name));

    json_write(&text, record);
    buf_add_char(&text, '\n');
    SCOPED(mem) char *path = xasprintf("%s/" RECORD, storage->path);
    return file_replace(path, buf_span(&text), e);
}

int storage_record_guest(const struct storage *storage, pid_t pid, struct err *e) {
    SCOPED(mem) char *tenant = storage->path ? tenant_describe(pid) : NULL;

    if (!storage->path) {
        return 0;
    }
    if (!tenant) {
        return err_set(e, -ESRCH, "the sandbox's process is not in /proc");
    }
    unlinkat(storage->lock, TENANT, 0); /* ext4 flushes a file that is truncated and rewritten */
    return file_write(storage->lock, TENANT, O_CREAT | O_EXCL, span_of(tenant), e) < 0
               ? err_wrap(e, "%s", storage->path)
               : 0;
}

/* What is damaged can be removed, but not what a later hutch has made. */
int storage_discard(const char *kept, struct err *e) {
    struct storage storage = STORAGE_INIT;

    if (access(kept, F_OK) < 0 && errno == ENOENT) {
        return 0;
    }
    int r = storage_open_kept(&storage, kept, NULL, e);
    if (r == -EBADMSG) {
        r = evict_tenant(&storage, NULL, e);
    }
    if (r == 0) {
        r = remove_tree(AT_FDCWD, storage.path, NULL, e);
    }
    storage_close(&storage);
    return r;
}

bool storage_can_hold_overlay(const char *folder) {
    static const uint32_t unfit[] = {
        OVERLAYFS_SUPER_MAGIC,   NFS_SUPER_MAGIC,
        ECRYPTFS_SUPER_MAGIC,    V9FS_MAGIC,
        AFS_SUPER_MAGIC,         MSDOS_SUPER_MAGIC,
        0x65735546 /* FUSE */,   0xff534d42 /* CIFS */,
        0xfe534d42 /* SMB2 */,   0x00c36400 /* Ceph */,
        0x0bd00bd0 /* Lustre */,
    };
    struct statfs fs;

    if (statfs(folder, &fs) < 0) {
        return false;
    }
    for (size_t i = 0; i < COUNT(unfit); i++) {
        if ((uint32_t)fs.f_type == unfit[i]) {
            return false;
        }
    }
    return true;
}

char *storage_scratch_path(const char *id) {
    SCOPED(mem) char *folder = paths_scratch();
    SCOPED(mem) char *within = xasprintf("%s/.", folder);
    struct err ignored;

    file_make_parents(within, 0700, &ignored);
    SCOPED(mem) char *real = realpath(folder, NULL);
    bool is_fit = real && access(real, W_OK) == 0 && storage_can_hold_overlay(real);
    return is_fit ? xasprintf("%s/%s", real, id) : NULL;
}

int storage_open_scratch(struct storage *storage, const char *path, struct err *e) {
    storage_sweep_all();
    return make_and_lock(storage, path, NULL, e);
}

bool storage_close(struct storage *storage) {
    struct err ignored;
    bool gone = !storage->path || storage->is_kept ||
                remove_tree(AT_FDCWD, storage->path, NULL, &ignored) == 0;

    fd_drop(&storage->lock);
    free(storage->path);
    free(storage->image);
    free(storage->image_name);
    *storage = STORAGE_INIT;
    return gone;
}

/* A sandbox that is still dying could swap a folder for a link under our hands. */
bool storage_sweep(const char *path) {
    SCOPED(fd) int fd = open_folder(path);
    struct err ignored;

    if (fd < 0) {
        return errno == ENOENT;
    }
    return fd_try_lock(fd) == 0 &&
           evict_tenant(&(struct storage){(char *)path, fd}, NULL, &ignored) == 0 &&
           remove_tree(AT_FDCWD, path, NULL, &ignored) == 0;
}

void storage_sweep_all(void) {
    SCOPED(mem) char *folder = paths_scratch();
    SCOPED(dir) DIR *dir = opendir(folder);

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        SCOPED(mem) char *path = xasprintf("%s/%s", folder, entry->d_name);
        storage_sweep(path);
    }
}
