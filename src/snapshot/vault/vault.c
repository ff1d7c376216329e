#include <pthread.h>
#include <sys/stat.h>
#include <time.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "snapshot/vault/vault_private.h"

#define VAULT_FORMAT 1

/* A vault is made, and removed, under a name that starts so. */
#define ASIDE_PREFIX ".aside-"
#define ASIDE_ABANDONED_AFTER_S 3600

/* No ref holds a snapshot, so git must be told to remove nothing. */
static const char git_config[] = "[core]\n"
                                 "\trepositoryformatversion = 1\n"
                                 "\tbare = true\n"
                                 "[extensions]\n"
                                 "\tpreciousObjects = true\n"
                                 "[gc]\n"
                                 "\tauto = 0\n";

static char *vaults_folder(void) {
    SCOPED(mem) char *data = paths_data();
    return xasprintf("%s/snapshots", data);
}

int vault_fail(const struct vault *vault, int code, struct err *e) {
    if (code == -ENOSPC || code == -EDQUOT) {
        return err_set(e, code,
                       "no room for snapshots in %s: %s. Free some space, with `hutch prune` for "
                       "one, or pass --no-snapshot",
                       vault->folder, strerror(-code));
    }
    return err_set(e, code, "the snapshots in %s: %s", vault->folder, strerror(-code));
}

static int write_small_file(int dir_fd, const char *name, const char *text) {
    SCOPED(fd) int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd_write_all(fd, span_of(text));
}

static int write_label(int dir_fd, const char *project) {
    SCOPED(mem) char *label = xasprintf("%d\n%s", VAULT_FORMAT, project);
    return write_small_file(dir_fd, "label", label);
}

static int fill_new(const char *path, const char *project) {
    static const char *const folders[] = {"objects", "objects/pack", "refs"};
    SCOPED(fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (size_t i = 0; i < COUNT(folders); i++) {
        if (fd < 0 || mkdirat(fd, folders[i], 0700) < 0) {
            return -errno;
        }
    }
    int r = write_label(fd, project);
    r = r < 0 ? r : write_small_file(fd, "HEAD", "ref: refs/heads/main\n");
    return r < 0 ? r : write_small_file(fd, "config", git_config);
}

static char *make_aside(void) {
    SCOPED(mem) char *vaults = vaults_folder();
    SCOPED(mem) char *path = xasprintf("%s/" ASIDE_PREFIX "XXXXXX", vaults);

    return mkdtemp(path) ? mem_take(&path) : NULL;
}

/* It is as good if another process is quicker. */
static int create(const struct vault *vault, struct err *e) {
    struct err unused;

    if (file_make_parents(vault->folder, 0700, e) < 0) {
        return e->code;
    }
    SCOPED(mem) char *draft = make_aside();
    int r = draft ? fill_new(draft, vault->project) : -errno;
    if (r == 0 && rename(draft, vault->folder) == 0) {
        return 0;
    }
    r = r < 0 ? r : -errno;
    if (draft) {
        remove_tree(AT_FDCWD, draft, NULL, &unused);
    }
    return r == -ENOTEMPTY || r == -EEXIST ? 0 : vault_fail(vault, r, e);
}

int vault_remove(struct vault *vault, uint64_t *freed_bytes, struct err *e) {
    SCOPED(mem) char *aside = make_aside();

    if (!aside || rename(vault->folder, aside) < 0) {
        return vault_fail(vault, -errno, e);
    }
    return remove_tree(AT_FDCWD, aside, freed_bytes, e);
}

/* A label is the format, a newline and the project's path. Returns the path, to free, or NULL. */
static char *read_label(int dir_fd, const char *path, uint64_t *format) {
    SCOPED(buf) struct buf text = BUF_INIT(64 * KIB);
    struct err unused;

    file_read(dir_fd, path, &text, &unused);
    struct span label = buf_span(&text), number;
    bool is_valid = span_split(&label, '\n', &number) && span_number(number, 10, format);
    return is_valid ? xmemdup(label.ptr, label.len) : NULL;
}

static int check_label(const struct vault *vault, struct err *e) {
    uint64_t format = 0;
    struct stat st;

    /* So a power cut leaves the label of a vault that was never synced. */
    if (fstatat(vault->dir_fd, "label", &st, 0) == 0 && st.st_size == 0) {
        write_label(vault->dir_fd, vault->project);
    }
    SCOPED(mem) char *project = read_label(vault->dir_fd, "label", &format);

    if (project && format > VAULT_FORMAT) {
        return err_set(e, -EPROTONOSUPPORT,
                       "the snapshots in %s have format %llu, and this hutch knows only %d. Use a "
                       "later hutch",
                       vault->folder, (unsigned long long)format, VAULT_FORMAT);
    }
    if (!project || strcmp(project, vault->project) != 0) {
        return err_set(e, -EBADMSG, "the snapshots in %s are damaged. Remove that folder",
                       vault->folder);
    }
    return 0;
}

/* Unlike flock(), this kind changes between shared and sole with no gap. */
int vault_lock(const struct vault *vault, short type) {
    struct flock lock = {.l_type = type};

    while (fcntl(vault->lock_fd, type == F_RDLCK ? F_OFD_SETLKW : F_OFD_SETLK, &lock) < 0) {
        if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

static bool is_in_place(const struct vault *vault) {
    struct stat held, named;

    return fstat(vault->dir_fd, &held) == 0 && stat(vault->folder, &named) == 0 &&
           held.st_ino == named.st_ino;
}

static int enter_open_folder(struct vault *vault, struct err *e) {
    if (check_label(vault, e) < 0) {
        return e->code;
    }
    vault->lock_fd = openat(vault->dir_fd, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int r = vault->lock_fd < 0 ? -errno : vault_lock(vault, F_RDLCK);
    return r < 0 ? vault_fail(vault, r, e) : 0;
}

/* -ENOENT also if the vault was removed while we waited for it. */
static int enter(struct vault *vault, struct err *e) {
    fd_drop(&vault->lock_fd);
    fd_drop(&vault->dir_fd);
    vault->dir_fd = open(vault->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (vault->dir_fd < 0 && errno != ENOENT) {
        return vault_fail(vault, -errno, e);
    }
    int r = vault->dir_fd < 0 ? -ENOENT : enter_open_folder(vault, e);
    return is_in_place(vault) ? r : err_set(e, -ENOENT, "%s has no snapshots", vault->project);
}

static struct vault *vault_new(const char *project) {
    struct vault *vault = xcalloc(1, sizeof *vault);
    SCOPED(mem) char *vaults = vaults_folder();
    struct oid hash = sha1_of(span_of(project));
    char name[OID_TEXT_SIZE];

    oid_format(&hash, name);
    vault->project = xstrdup(project);
    vault->folder = xasprintf("%s/%.20s", vaults, name);
    vault->dir_fd = vault->lock_fd = vault->packs.dir_fd = -1;
    vault->writer = PACK_WRITER_INIT(-1);
    return vault;
}

int vault_open(const char *project, enum vault_access access, struct vault **out, struct err *e) {
    if (sha1_load(e) < 0) {
        return e->code;
    }
    SCOPED(vault) struct vault *vault = vault_new(project);

    int r = enter(vault, e);
    for (int tries = 0; r == -ENOENT && access == VAULT_CREATE && tries < 100; tries++) {
        r = create(vault, e) < 0 ? e->code : enter(vault, e);
    }
    if (r < 0) {
        return r;
    }
    int fd = openat(vault->dir_fd, "objects/pack", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    vault->packs.dir_fd = vault->writer.dir_fd = fd;
    if ((r = fd < 0 ? -errno : packs_refresh(&vault->packs)) < 0) {
        return vault_fail(vault, r, e);
    }
    *out = mem_take(&vault);
    return 0;
}

void vault_drop(struct vault **vault) {
    if (*vault) {
        pack_writer_drop(&(*vault)->writer);
        packs_drop(&(*vault)->packs);
        fd_drop(&(*vault)->lock_fd);
        fd_drop(&(*vault)->dir_fd);
        free((*vault)->project);
        free((*vault)->folder);
        free(mem_take(vault));
    }
}

const char *vault_project(const struct vault *vault) {
    return vault->project;
}

const char *vault_folder(const struct vault *vault) {
    return vault->folder;
}

/* A process was killed while it made or removed a vault. */
static void remove_if_abandoned(int dir_fd, const char *name) {
    struct stat st;
    struct err unused;

    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        time(NULL) - st.st_ctime > ASIDE_ABANDONED_AFTER_S) {
        remove_tree(dir_fd, name, NULL, &unused);
    }
}

int vault_list(struct strv *projects, struct err *e) {
    SCOPED(mem) char *vaults = vaults_folder();
    SCOPED(dir) DIR *dir = opendir(vaults);

    if (!dir) {
        return errno == ENOENT ? 0 : err_sys(e, "%s", vaults);
    }
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        SCOPED(mem) char *label = xasprintf("%s/label", entry->d_name);
        uint64_t format;
        char *project;

        if (span_starts(span_of(entry->d_name), ASIDE_PREFIX)) {
            remove_if_abandoned(dirfd(dir), entry->d_name);
        } else if ((project = read_label(dirfd(dir), label, &format))) {
            strv_push(projects, project);
        }
    }
    return 0;
}

int vault_read_object(struct vault *vault, enum object_type type, const struct oid *id,
                      struct buf *out, struct err *e) {
    char text[OID_TEXT_SIZE];
    enum object_type found = type;
    size_t len = out->len;

    int r = pack_writer_read(&vault->writer, id, &found, out);
    if (r == -ENOENT) {
        r = packs_read(&vault->packs, id, &found, out);
    }
    if (r == 0 && found == type) {
        return 0;
    }
    buf_truncate(out, len);
    oid_format(id, text);
    if (r == -EFBIG) {
        return err_set(e, r, "object %s is larger than the limit of %zu %s", text,
                       LIMIT_ARG(out->max));
    }
    if (r == 0 || r == -ENOENT || r == -EBADMSG) {
        return err_set(e, -EBADMSG,
                       "the snapshots in %s are damaged: object %s is %s. Those that need it "
                       "cannot be restored",
                       vault->folder, text, r == -ENOENT ? "missing" : "not what was stored");
    }
    return vault_fail(vault, r, e);
}

int vault_write_object(struct vault *vault, enum object_type type, struct span content,
                       struct oid *out, struct err *e) {
    struct oid id = object_id(type, content);
    int r =
        packs_have(&vault->packs, &id) ? 0 : pack_writer_add(&vault->writer, type, &id, content);

    if (r < 0) {
        return vault_fail(vault, r, e);
    }
    *out = id;
    return 0;
}

int vault_read(struct vault *vault, const struct oid *id, struct buf *out, struct err *e) {
    return vault_read_object(vault, OBJECT_BLOB, id, out, e);
}

int vault_write(struct vault *vault, struct span content, struct oid *out, struct err *e) {
    return vault_write_object(vault, OBJECT_BLOB, content, out, e);
}

static int add_pack(struct vault *vault, struct err *e) {
    int r = pack_writer_seal(&vault->writer);
    if (r < 0 || (r = packs_refresh(&vault->packs)) < 0) {
        return vault_fail(vault, r, e);
    }
    packs_tidy(&vault->packs); /* nothing is lost if it fails */
    return 0;
}

/* Threads take turns. Otherwise a hundred of them add packs faster than one can merge them, each
 * opens them all, and then each merges the same ones into a copy of its own. */
int vault_flush(struct vault *vault, struct err *e) {
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

    if (vault->writer.offsets.count == 0) {
        return 0;
    }
    pthread_mutex_lock(&one_at_a_time);
    int r = add_pack(vault, e);
    pthread_mutex_unlock(&one_at_a_time);
    return r;
}

/* The vault may be as new as its packs. */
int vault_sync(struct vault *vault, struct err *e) {
    static const char *const paths[] = {"label", "objects", ".", ".."};
    int r = packs_sync(&vault->packs);

    for (size_t i = 0; r == 0 && i < COUNT(paths); i++) {
        SCOPED(fd) int fd = openat(vault->dir_fd, paths[i], O_RDONLY | O_CLOEXEC);
        r = fd < 0 || fsync(fd) < 0 ? -errno : 0;
    }
    return r < 0 ? vault_fail(vault, r, e) : 0;
}
