/*
 * landing/journal, in the vault's folder:
 *
 *     hutch landing 1
 *     from ID
 *     to ID
 *     note THE REST OF THE FILE, IF THERE IS A NOTE
 */
#include "snapshot/merge/journal.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"

#define JOURNAL_VERSION 1
#define JOURNAL_MAX (16 * MIB)

void landing_drop(struct landing *landing) {
    free(mem_take(&landing->note));
}

static char *path_of(const struct vault *vault, const char *name) {
    return xasprintf("%s/landing/%s", vault_folder(vault), name);
}

static int open_folder(const struct vault *vault, struct err *e) {
    SCOPED(mem) char *path = path_of(vault, "");

    if (file_make_parents(path, 0700, e) < 0) {
        return e->code;
    }
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? err_sys(e, "open %s", path) : fd;
}

int landing_lock(struct vault *vault, struct err *e) {
    SCOPED(fd) int folder = open_folder(vault, e);
    SCOPED(fd)
    int fd = folder < 0 ? folder : file_open_regular(folder, "lock", O_RDWR | O_CREAT, e);

    if (fd < 0 || (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 && err_sys(e, "flock") < 0)) {
        return err_wrap(e, "lock the snapshots in %s", vault_folder(vault));
    }
    return fd_take(&fd);
}

static int write_draft(int folder, const struct landing *landing, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(JOURNAL_MAX);
    char from[OID_TEXT_SIZE], to[OID_TEXT_SIZE];

    oid_format(&landing->from, from);
    oid_format(&landing->to, to);
    buf_printf(&text, "hutch landing %d\nfrom %s\nto %s\n", JOURNAL_VERSION, from, to);
    if (landing->note && !buf_printf(&text, "note %s", landing->note)) {
        return err_set(e, -EFBIG, "it would be larger than %zu MiB", JOURNAL_MAX / MIB);
    }
    return file_write(folder, "draft", O_CREAT | O_TRUNC | O_SYNC, buf_span(&text), e);
}

int journal_write(struct vault *vault, const struct landing *landing, struct err *e) {
    SCOPED(fd) int folder = open_folder(vault, e);

    if (folder < 0 || vault_flush(vault, e) < 0 || vault_sync(vault, e) < 0 ||
        write_draft(folder, landing, e) < 0) {
        return err_wrap(e, "write the journal in %s", vault_folder(vault));
    }
    if (renameat(folder, "draft", folder, "journal") < 0 || fsync(folder) < 0) {
        err_sys(e, "write the journal in %s", vault_folder(vault));
        unlinkat(folder, "journal", 0);
        return e->code;
    }
    return 0;
}

static bool parse_line(struct span *text, const char *key, struct span *value) {
    return span_skip(text, key) && span_split(text, '\n', value);
}

static bool parse_id(struct span *text, const char *key, struct oid *out) {
    struct span value;
    return parse_line(text, key, &value) && oid_parse(value, out);
}

int landing_find(struct vault *vault, struct landing *out, struct err *e) {
    SCOPED(mem) char *path = path_of(vault, "journal");
    SCOPED(buf) struct buf content = BUF_INIT(JOURNAL_MAX);
    struct landing found = {0};
    uint64_t version = 0;

    if (file_read(AT_FDCWD, path, &content, e) < 0) {
        return e->code == -ENOENT ? 0 : e->code;
    }
    struct span text = buf_span(&content), value;
    bool named = parse_line(&text, "hutch landing ", &value) && span_number(value, 10, &version);
    if (named && version > JOURNAL_VERSION) {
        return err_set(e, -EPROTONOSUPPORT,
                       "%s has format %" PRIu64 ", and this hutch reads up to %d. Finish that "
                       "apply or undo with the later hutch that began it",
                       path, version, JOURNAL_VERSION);
    }
    if (!named || !parse_id(&text, "from ", &found.from) || !parse_id(&text, "to ", &found.to) ||
        (text.len > 0 && !span_starts(text, "note "))) {
        return err_set(e, -EBADMSG,
                       "%s is damaged, and an apply or undo may be half done. Check the project, "
                       "then delete that file",
                       path);
    }
    found.note = span_skip(&text, "note ") ? xmemdup(text.ptr, text.len) : NULL;
    *out = found;
    return 1;
}

int landing_close(struct vault *vault, struct err *e) {
    SCOPED(fd) int folder = open_folder(vault, e);

    if (folder < 0) {
        return folder;
    }
    if (unlinkat(folder, "journal", 0) < 0 ? errno != ENOENT : fsync(folder) < 0) {
        return err_sys(e, "remove the journal in %s", vault_folder(vault));
    }
    return 0;
}
