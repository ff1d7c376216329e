#include "runtime/docker/recipe.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "config/hidden.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "fs/walk.h"
#include "image/digest.h"
#include "runtime/docker/dockerignore.h"
#include "runtime/docker/tar.h"

#define TAG_DIGITS 32
#define IGNORE_NAME ".dockerignore"
#define TEXT_MAX MIB
#define PIECE_BYTES (128 * KIB)

struct packing {
    char *folder;
    const char *dockerfile;
    struct strv rules;
    struct strv own; /* hutch's folders in this one */
    struct hasher hash;
    struct buf tar; /* what has yet to be written */
    int tar_fd;
    uint64_t bytes, entries;
    const struct cancel *cancel;
    struct err *e;
    int result;
    const struct spec *spec;
};

static void packing_drop(struct packing *packing) {
    free(packing->folder);
    strv_drop(&packing->rules);
    strv_drop(&packing->own);
    hasher_drop(&packing->hash);
    buf_drop(&packing->tar);
}

void recipe_drop(struct recipe *recipe) {
    free(recipe->image);
    free(recipe->name);
    free(recipe->text);
    *recipe = (struct recipe){0};
}

static int flush(struct packing *packing, struct err *e) {
    int r = packing->tar_fd < 0 ? 0 : fd_write_all(packing->tar_fd, buf_span(&packing->tar));

    buf_clear(&packing->tar);
    return r < 0 ? err_set(e, r, "pack the context: %s", strerror(-r))
                 : cancel_check(packing->cancel, e);
}

static int add_content(struct packing *packing, struct span bytes, struct err *e) {
    hasher_add(&packing->hash, bytes);
    buf_add(&packing->tar, bytes);
    return packing->tar.len < PIECE_BYTES ? 0 : flush(packing, e);
}

/* Times are sent, since some tools mind them, but they are no part of the content. */
static int add_header(struct packing *packing, struct tar_member member, struct err *e) {
    packing->bytes += member.size;
    if (packing->bytes > RECIPE_BYTES_MAX || ++packing->entries > RECIPE_ENTRIES_MAX) {
        return err_set(e, -EFBIG,
                       "its context, %s, has more than %zu GiB or %d files. Leave some out with a "
                       "%s, or give the Dockerfile a folder of its own",
                       packing->folder, RECIPE_BYTES_MAX / MIB / KIB, RECIPE_ENTRIES_MAX,
                       IGNORE_NAME);
    }
    SCOPED(buf) struct buf timeless = BUF_INIT(MIB);
    tar_add_header(&packing->tar, &member);
    member.mtime = 0;
    tar_add_header(&timeless, &member);
    hasher_add(&packing->hash, buf_span(&timeless));
    return packing->tar.len < PIECE_BYTES ? 0 : flush(packing, e);
}

static int add_file(struct packing *packing, const struct walk_entry *entry, struct err *e) {
    SCOPED(fd) int fd = file_open_regular(entry->dir_fd, entry->name, O_RDONLY | O_NOFOLLOW, e);
    SCOPED(buf) struct buf piece = BUF_INIT(PIECE_BYTES);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0) {
        return err_sys(e, "read %s/%s", packing->folder, entry->path);
    }
    uint64_t size = (uint64_t)st.st_size;
    int r = add_header(packing, (struct tar_member){entry->path, st.st_mode, size, st.st_mtime}, e);
    for (uint64_t left = size; r == 0 && left > 0; left -= piece.len) {
        buf_clear(&piece);
        if (fd_read(fd, &piece, MIN(left, PIECE_BYTES)) <= 0) {
            return err_set(e, -EIO, "%s/%s could not be read to its end", packing->folder,
                           entry->path);
        }
        r = add_content(packing, buf_span(&piece), e);
    }
    tar_add_padding(&packing->tar, size);
    return r;
}

/* The walk would take a folder that it cannot enter for an empty one. */
static int check_folder(const struct packing *packing, const struct walk_entry *entry,
                        struct err *e) {
    size_t depth = 1;

    for (const char *c = entry->path; *c; c++) {
        depth += *c == '/';
    }
    if (depth >= WALK_DEPTH_MAX) {
        return err_set(e, -ENAMETOOLONG, "%s has folders more than %d deep", packing->folder,
                       WALK_DEPTH_MAX - 1);
    }
    return faccessat(entry->dir_fd, entry->name, R_OK | X_OK, 0) < 0
               ? err_sys(e, "read %s/%s", packing->folder, entry->path)
               : 0;
}

/* Sockets, pipes and devices are left out. */
static int add_entry(struct packing *packing, const struct walk_entry *entry, struct err *e) {
    char link[PATH_MAX] = "";
    struct stat st;

    if (entry->type != DT_DIR && entry->type != DT_LNK) {
        return entry->type == DT_REG ? add_file(packing, entry, e) : 0;
    }
    if (fstatat(entry->dir_fd, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        (S_ISLNK(st.st_mode) &&
         readlinkat(entry->dir_fd, entry->name, link, sizeof link - 1) < 0)) {
        return err_sys(e, "read %s/%s", packing->folder, entry->path);
    }
    if (S_ISDIR(st.st_mode) && check_folder(packing, entry, e) < 0) {
        return e->code;
    }
    return add_header(packing, (struct tar_member){entry->path, st.st_mode, 0, st.st_mtime, link},
                      e);
}

/* A repository may hold a hidden file, and an image has it searched by nobody. */
static bool is_hidden(const struct packing *packing, const struct walk_entry *entry) {
    const struct strv *patterns = &packing->spec->hidden;
    SCOPED(mem) char *real = xasprintf("%s/%s", packing->folder, entry->path);
    const char *rest = path_within(real, packing->spec->gate.folder);

    return (patterns->count > 0 && strcmp(entry->name, ".git") == 0) ||
           (rest && *rest && hidden_covers(patterns, rest + 1));
}

static int visit(const struct walk_entry *entry, void *context) {
    struct packing *packing = context;

    if (strcmp(entry->path, packing->dockerfile) == 0 || strv_has(&packing->own, entry->path) ||
        is_hidden(packing, entry)) {
        return WALK_SKIP;
    }
    /* It is from this file that the engine learns to keep the Dockerfile out of the image. */
    if (strcmp(entry->path, IGNORE_NAME) != 0 &&
        dockerignore_excludes(&packing->rules, entry->path)) {
        return dockerignore_may_reach_into(&packing->rules, entry->path) ? 0 : WALK_SKIP;
    }
    packing->result = add_entry(packing, entry, packing->e);
    return packing->result < 0 ? WALK_STOP : 0;
}

static int read_within(const char *folder, const char *name, struct buf *text, struct err *e) {
    SCOPED(mem) char *path = xasprintf("%s/%s", folder, name);
    SCOPED(mem) char *real = realpath(path, NULL);

    if (!real) {
        return err_sys(e, "%s", path);
    }
    return path_within(real, folder)
               ? file_read(AT_FDCWD, real, text, e)
               : err_set(e, -ELOOP, "%s is a link that leads out of its folder; use a copy", path);
}

/* NAME.dockerignore, for this Dockerfile alone, stands in for the usual file. */
static int read_exclusions(struct packing *packing, struct err *e) {
    SCOPED(mem) char *particular = xasprintf("%s" IGNORE_NAME, packing->dockerfile);
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);
    SCOPED(strv) struct strv own = {0};

    int r = read_within(packing->folder, particular, &text, e);
    if (r == -ENOENT) {
        r = read_within(packing->folder, IGNORE_NAME, &text, e);
    }
    dockerignore_parse(buf_span(&text), &packing->rules);
    paths_own(&own);
    for (size_t i = 0; i < own.count; i++) {
        SCOPED(mem) char *real = realpath(own.items[i], NULL);
        const char *rest = real ? path_within(real, packing->folder) : NULL;
        if (rest && !*rest) {
            return err_set(e, -EPERM, "%s holds hutch's own files; keep the Dockerfile elsewhere",
                           real);
        }
        if (rest) {
            strv_add(&packing->own, rest + 1);
        }
    }
    return r == -ENOENT ? 0 : r;
}

/* The Dockerfile comes first, so that its name counts as content too. */
static int pack(struct packing *packing, struct span text, struct err *e) {
    struct tar_member first = {packing->dockerfile, S_IFREG | 0644, text.len, time(NULL)};

    if (add_header(packing, first, e) < 0 || add_content(packing, text, e) < 0) {
        return e->code;
    }
    tar_add_padding(&packing->tar, text.len);
    if (walk(packing->folder, 0, visit, packing, e) < 0 || packing->result < 0) {
        return e->code;
    }
    tar_add_end(&packing->tar);
    return flush(packing, e);
}

int recipe_read(const struct spec *spec, int tar_fd, const struct cancel *cancel,
                struct recipe *out, struct err *e) {
    const char *dockerfile = spec->dockerfile;
    const char *name = strrchr(dockerfile, '/') + 1;
    SCOPED(mem) char *folder = xmemdup(dockerfile, (size_t)(name - dockerfile));
    SCOPED(buf) struct buf text = BUF_INIT(TEXT_MAX);
    SCOPED(packing)
    struct packing packing = {realpath(folder, NULL),
                              name,
                              .tar = BUF_INIT(4 * MIB),
                              tar_fd,
                              .cancel = cancel,
                              e,
                              .spec = spec};

    if (!packing.folder) {
        return err_sys(e, "%s", folder);
    }
    if (read_within(packing.folder, name, &text, e) < 0 || read_exclusions(&packing, e) < 0 ||
        hasher_begin(&packing.hash, DIGEST_DEFAULT, e) < 0 ||
        pack(&packing, buf_span(&text), e) < 0) {
        return e->code;
    }
    char digest[DIGEST_SIZE];
    hasher_end(&packing.hash, digest);
    *out = (struct recipe){xasprintf(RECIPE_REPOSITORY ":%.*s", TAG_DIGITS, digest_hex(digest)),
                           xstrdup(name), xstrdup(buf_text(&text))};
    return 0;
}
