#include "fs/walk.h"

#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "fs/ignore.h"
#include "fs/staged.h"

/* Room for the names in one folder: tens of millions of them. */
#define LISTING_MAX (1024 * MIB)

/* The ignore rules of one folder, and through `outer` those of the folders around it. */
struct scope {
    struct ignore ignore;
    size_t prefix_len; /* of the folder's absolute path, with its slash */
    struct scope *outer;
    int git_fd; /* of a repository's .git, until its index has been read */
    struct staged staged;
};

/* A folder's entries. Each is a byte for its type, then its name and a NUL. */
struct listing {
    struct buf bytes;
    const char **names; /* sorted */
    size_t count;
    bool may_have_rules;
};

struct walker {
    const struct walk_plan *plan;
    struct buf path; /* absolute if rules apply, since some may come from above the root */
    size_t root_len;
    struct scope *scope;
};

static void add_ignore_file(struct ignore *ignore, int dir_fd, const char *name) {
    struct err unused;
    SCOPED(fd) int fd = file_open_regular(dir_fd, name, O_RDONLY | O_NOFOLLOW, &unused);
    SCOPED(buf) struct buf text = BUF_INIT(WALK_IGNORE_FILE_MAX);

    if (fd >= 0 && fd_read_all(fd, &text) < 0) {
        /* Half a rule could match what the whole one does not. */
        const char *newline = memrchr(buf_text(&text), '\n', text.len);
        buf_truncate(&text, newline ? (size_t)(newline - text.ptr) : 0);
    }
    ignore_add(ignore, buf_span(&text));
}

static int open_to_search(int dir_fd, const char *name) {
    return openat(dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* In a submodule or a linked work tree, .git is a file. */
static bool is_repository(int dir_fd) {
    struct stat st;
    return fstatat(dir_fd, ".git", &st, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Reads the rules of a folder, which the walker's path must name up to `prefix_len`. */
static struct scope *scope_new(int dir_fd, size_t prefix_len, struct scope *outer) {
    struct scope *scope = xcalloc(1, sizeof *scope);

    scope->prefix_len = prefix_len;
    scope->git_fd = -1;
    if (is_repository(dir_fd)) {
        scope->git_fd = open_to_search(dir_fd, ".git");
        SCOPED(fd) int info_fd = scope->git_fd < 0 ? -1 : open_to_search(scope->git_fd, "info");
        if (info_fd >= 0) {
            add_ignore_file(&scope->ignore, info_fd, "exclude");
        }
    } else {
        scope->outer = outer;
    }
    add_ignore_file(&scope->ignore, dir_fd, ".gitignore");
    add_ignore_file(&scope->ignore, dir_fd, ".ignore");
    return scope;
}

/* Frees scopes from the innermost outwards, up to but not including `keep`. */
static void scopes_free(struct scope *scope, const struct scope *keep) {
    while (scope && scope != keep) {
        struct scope *outer = scope->outer;
        ignore_drop(&scope->ignore);
        fd_drop(&scope->git_fd);
        staged_drop(&scope->staged);
        free(scope);
        scope = outer;
    }
}

static bool is_excluded(const struct scope *scope, struct span path, bool is_folder) {
    enum ignore_verdict verdict = IGNORE_UNDECIDED;

    for (; scope && verdict == IGNORE_UNDECIDED; scope = scope->outer) {
        verdict = ignore_judge(&scope->ignore, span_after(path, scope->prefix_len), is_folder);
    }
    return verdict == IGNORE_EXCLUDED;
}

static void read_index(struct scope *scope) {
    struct err unused;
    SCOPED(fd) int fd = file_open_regular(scope->git_fd, "index", O_RDONLY | O_NOFOLLOW, &unused);
    SCOPED(buf) struct buf bytes = BUF_INIT(STAGED_BYTES_MAX);

    if (fd >= 0 && fd_read_all(fd, &bytes) == 0) {
        staged_parse(buf_span(&bytes), &scope->staged);
    }
    fd_drop(&scope->git_fd);
}

/* Only the outermost scope can be that of a repository. */
static bool is_staged(struct scope *scope, struct span path, bool is_folder) {
    while (scope->outer) {
        scope = scope->outer;
    }
    if (scope->git_fd >= 0) {
        read_index(scope);
    }
    return staged_has(&scope->staged, span_after(path, scope->prefix_len), is_folder);
}

/* The rules that reach `root`, an absolute path that ends in a slash, from the folders above. */
static struct scope *scopes_above(const char *root) {
    struct scope *scope = NULL;

    for (const char *slash = root, *next; (next = strchr(slash + 1, '/')); slash = next) {
        size_t prefix_len = (size_t)(slash + 1 - root);
        SCOPED(mem) char *folder = xmemdup(root, prefix_len);
        SCOPED(fd) int fd = open_to_search(AT_FDCWD, folder);

        if (fd >= 0) {
            struct scope *inner = scope_new(fd, prefix_len, scope);
            scopes_free(scope, inner->outer);
            scope = inner;
        }
        /* The caller wants this folder in spite of these rules; a "*" among them would empty it. */
        if (is_excluded(scope, (struct span){root, (size_t)(next - root)}, true)) {
            scopes_free(scope, NULL);
            scope = NULL;
        }
    }
    return scope;
}

static void write_scopes(const struct scope *scope, const char *root, struct strv *out) {
    SCOPED(buf) struct buf text = BUF_INIT(SIZE_MAX); /* its files have a limit */

    if (scope->outer) {
        write_scopes(scope->outer, root, out);
    }
    if (scope->ignore.count > 0) {
        ignore_write(&scope->ignore, &text);
        strv_add(out, root + scope->prefix_len);
        strv_add(out, buf_text(&text));
    }
}

void walk_rules_above(const char *root, struct strv *out) {
    SCOPED(mem) char *folder = xasprintf("%s/", strcmp(root, "/") == 0 ? "" : root);
    struct scope *scope = scopes_above(folder);

    if (scope) {
        write_scopes(scope, folder, out);
    }
    scopes_free(scope, NULL);
}

/* The walker's path must be the first way, which ends in all the others. */
static struct scope *read_scopes(const struct strv *above, size_t root_len) {
    struct scope *scope = NULL;

    for (size_t i = 0; i + 1 < above->count; i += 2) {
        struct scope *inner = xcalloc(1, sizeof *inner);
        *inner = (struct scope){.prefix_len = root_len - strnlen(above->items[i], root_len),
                                .outer = scope,
                                .git_fd = -1};
        ignore_add(&inner->ignore, span_of(above->items[i + 1]));
        scope = inner;
    }
    return scope;
}

static void listing_drop(struct listing *listing) {
    buf_drop(&listing->bytes);
    free(listing->names);
}

/* Some file systems leave the type out. It stays unknown only if the entry is gone. */
static unsigned char type_of(DIR *dir, const struct dirent *entry) {
    struct stat st;

    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0) {
        return (unsigned char)IFTODT(st.st_mode);
    }
    return entry->d_type;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int listing_read(struct listing *listing, DIR *dir, size_t count_max) {
    for (const struct dirent *entry; errno = 0, (entry = dir_next(dir));) {
        const char *name = entry->d_name;
        unsigned char type = type_of(dir, entry);

        if (type == DT_UNKNOWN) {
            continue;
        }
        if (listing->count == count_max || !buf_add_char(&listing->bytes, (char)type) ||
            !buf_add(&listing->bytes, (struct span){name, strlen(name) + 1})) {
            return -EFBIG;
        }
        listing->count++;
        listing->may_have_rules |=
            name[0] == '.' && (strncmp(name, ".git", 4) == 0 || strcmp(name, ".ignore") == 0);
    }
    if (errno != 0) {
        return -errno;
    }
    listing->names = xcalloc(listing->count, sizeof *listing->names);
    for (size_t i = 0, at = 1; i < listing->count; i++) {
        listing->names[i] = listing->bytes.ptr + at;
        at += strlen(listing->names[i]) + 2;
    }
    qsort(listing->names, listing->count, sizeof *listing->names, compare_names);
    return 0;
}

/* For the folder that the walker's path names. Our own shortage says nothing about it, so then it
 * must not pass for empty; nor may the root. */
static int note_shut(struct walker *w, int depth, int code, struct err *e) {
    if (depth == 0 || err_is_shortage(code)) {
        return err_set(e, code, "./%s: %s", buf_text(&w->path) + w->root_len,
                       code == -EFBIG ? "too many files" : strerror(-code));
    }
    if (w->plan->shut) {
        w->plan->shut(code, w->plan->context);
    }
    return 0;
}

/* This and the next return 0, WALK_STOP or a negative errno. */
static int walk_folder(struct walker *w, const struct walk_entry *folder, struct err *e);

/* The caller has filled in where the entry is, and whether its folder is ignored. */
static int walk_name(struct walker *w, struct walk_entry *entry, struct err *e) {
    unsigned flags = w->plan->flags;

    buf_add_text(&w->path, entry->name);
    entry->path = w->path.ptr + w->root_len;
    entry->type = (unsigned char)entry->name[-1];
    if ((flags & WALK_HONOUR_IGNORES) && strcmp(entry->name, ".git") == 0) {
        return 0;
    }
    entry->ignored =
        entry->ignored || is_excluded(w->scope, buf_span(&w->path), entry->type == DT_DIR);
    if (entry->ignored && !(flags & WALK_SHOW_IGNORED)) {
        return 0;
    }
    entry->staged =
        entry->ignored && is_staged(w->scope, buf_span(&w->path), entry->type == DT_DIR);
    int r = w->plan->visit(entry, w->plan->context);
    if (r != 0 || entry->type != DT_DIR) {
        return r == WALK_STOP ? r : 0;
    }
    buf_add_char(&w->path, '/');
    return walk_folder(w, entry, e);
}

static int walk_folder(struct walker *w, const struct walk_entry *folder, struct err *e) {
    int depth = folder->depth + 1;
    if (depth == WALK_DEPTH_MAX) {
        return note_shut(w, depth, -EFBIG, e);
    }
    int fd = openat(folder->dir_fd, folder->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    SCOPED(dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    SCOPED(listing) struct listing listing = {.bytes = BUF_INIT(LISTING_MAX)};
    struct scope *outer = w->scope;
    size_t prefix_len = w->path.len;

    if (!dir) {
        fd_drop(&fd);
        return note_shut(w, depth, -errno, e);
    }
    int r = listing_read(&listing, dir, w->plan->folder_max);
    if (r < 0) {
        return note_shut(w, depth, r, e);
    }
    if ((w->plan->flags & WALK_HONOUR_IGNORES) && listing.may_have_rules && !folder->ignored) {
        w->scope = scope_new(fd, prefix_len, outer);
    }
    for (size_t i = 0; i < listing.count && r == 0; i++) {
        struct walk_entry entry = {
            .dir_fd = fd, .name = listing.names[i], .depth = depth, .ignored = folder->ignored};
        buf_truncate(&w->path, prefix_len);
        r = walk_name(w, &entry, e);
    }
    scopes_free(w->scope, outer);
    w->scope = outer;
    return r;
}

int walk_open_root(int root_fd, const char *root, const struct walk_plan *plan, struct err *e) {
    struct walker w = {plan, .path = BUF_INIT(SIZE_MAX) /* the depth limits it */};
    SCOPED(mem) char *absolute = plan->flags & WALK_HONOUR_IGNORES ? realpath(root, NULL) : NULL;

    if (plan->above && plan->above->count > 0) {
        buf_add_text(&w.path, plan->above->items[0]);
        w.root_len = w.path.len;
        w.scope = read_scopes(plan->above, w.root_len);
    } else if (absolute) {
        buf_printf(&w.path, "%s/", strcmp(absolute, "/") == 0 ? "" : absolute);
        w.root_len = w.path.len;
        w.scope = scopes_above(w.path.ptr);
    }
    int r = walk_folder(&w, &(struct walk_entry){.dir_fd = root_fd, .name = ".", .depth = -1}, e);
    scopes_free(w.scope, NULL);
    buf_drop(&w.path);
    return MIN(r, 0);
}

int walk(const char *root, unsigned flags, int (*visit)(const struct walk_entry *, void *context),
         void *context, struct err *e) {
    struct walk_plan plan = {flags, SIZE_MAX, visit, .context = context};
    SCOPED(fd) int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? err_sys(e, "%s", root) : walk_open_root(fd, root, &plan, e);
}
