#include "store/store.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "store/schema.h"

/* Returns 0 or an errno. */
static int make_folder(const char *folder) {
    struct err why;

    if (file_make_parents(folder, 0700, &why) < 0) {
        return -why.code;
    }
    if (mkdir(folder, 0700) < 0) {
        return errno == EEXIST ? 0 : errno;
    }
    return chmod(folder, 0700) < 0 ? errno : 0; /* whatever the umask took */
}

/* What a link leads to would not be hidden from sandboxes. */
static int keep_private(const char *path, mode_t type, struct err *e) {
    struct stat st;

    if (lstat(path, &st) < 0) {
        return errno == ENOENT ? err_set(e, -ENOENT, "no conversation is stored yet")
                               : database_blame(path, errno, e);
    }
    if ((st.st_mode & S_IFMT) != type) {
        return err_set(e, STORE_FAILED,
                       "%s is %s. Move it aside; to keep conversations elsewhere, set HUTCH_HOME",
                       path,
                       S_ISLNK(st.st_mode) ? "a link"
                       : type == S_IFDIR   ? "not a folder"
                                           : "not a regular file");
    }
    if ((st.st_mode & 077) != 0 && chmod(path, st.st_mode & 0700) < 0 && errno != EROFS) {
        return database_blame(path, errno, e);
    }
    return 0;
}

/* Returns its real path, or NULL. */
static char *find_folder(enum store_access access, struct err *e) {
    SCOPED(mem) char *folder = paths_store();
    int number = access == STORE_CREATE ? make_folder(folder) : 0;

    if (number != 0) {
        database_blame(folder, number, e);
        return NULL;
    }
    if (keep_private(folder, S_IFDIR, e) < 0) {
        return NULL;
    }
    char *real = realpath(folder, NULL);
    if (!real) {
        database_blame(folder, errno, e);
    }
    return real;
}

/* SQLite makes the file: were we to, closing it would drop the locks of every other thread. Its
 * side files come later, and get the same mode. */
static int open_file(struct database *db, enum store_access access, struct err *e) {
    int r = keep_private(db->path, S_IFREG, e);
    bool is_new = r == -ENOENT && access == STORE_CREATE;

    if ((r < 0 && !is_new) || database_open(db, false, e) < 0) {
        return e->code;
    }
    if (is_new && chmod(db->path, 0600) < 0) {
        return database_blame(db->path, errno, e);
    }
    return schema_ensure(db, e);
}

/* Even a reader needs side files. If none can be made and there is no log, nobody is writing. */
static bool open_frozen(struct database *db) {
    struct err ignored;

    if (!db->handle || database_has_log(db)) {
        return false;
    }
    database_close(db);
    return database_open(db, true, &ignored) == 0 && schema_ensure(db, &ignored) == 0;
}

char *store_find_excuse(void) {
    SCOPED(mem) char *folder = paths_store();
    int number = paths_getenv("HUTCH_HOME") ? 0 : make_folder(folder);
    bool is_barred = number == EACCES || number == EPERM || number == EROFS || number == ENOTDIR ||
                     number == ENOENT;

    return is_barred ? xasprintf("cannot make %s: %s", folder, strerror(number)) : NULL;
}

int store_open(enum store_access access, const struct cancel *cancel,
               const struct notifier *notifier, struct store **out, struct err *e) {
    SCOPED(mem) char *folder = find_folder(access, e);

    if (!folder) {
        return e->code;
    }
    SCOPED(store) struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){
        .db = {xasprintf("%s/store.db", folder), .cancel = cancel, .notifier = notifier},
        .holds_path = xasprintf("%s/store.lock", folder),
        .holds_fd = -1};
    if (open_file(&store->db, access, e) < 0 &&
        !(access == STORE_READ && open_frozen(&store->db))) {
        return e->code;
    }
    *out = mem_take(&store);
    return 0;
}

void store_drop(struct store **store) {
    if (*store) {
        database_close(&(*store)->db);
        fd_drop(&(*store)->holds_fd);
        free((*store)->db.path);
        free((*store)->holds_path);
        free(mem_take(store));
    }
}
