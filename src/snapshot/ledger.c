#include "snapshot/ledger.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "snapshot/ledger_play.h"

#define HEADING "hutch ledger "
#define VERSION 1
#define LEDGER_MAX (256 * MIB)
#define RETRY_MS 10

static int blame_damage(const struct ledger *ledger, struct err *e) {
    return err_set(e, -EBADMSG, "%s/ledger is damaged; `hutch session rm %s` removes it",
                   ledger->folder, ledger->id);
}

static int read_heading(const struct ledger *ledger, struct span line, struct err *e) {
    uint64_t version;

    if (!span_skip(&line, HEADING) || !span_number(line, 10, &version)) {
        return blame_damage(ledger, e);
    }
    if (version != VERSION) {
        return err_set(e, -EPROTONOSUPPORT,
                       "%s/ledger is of format %llu, and this hutch knows only %d; use a later one",
                       ledger->folder, (unsigned long long)version, VERSION);
    }
    return 0;
}

static int read_deed(struct ledger *ledger, struct span line, struct err *e) {
    SCOPED(json) json_t *json = NULL;

    return json_parse(line, &json, e) == 0 && ledger_play(ledger, json) ? 0
                                                                        : blame_damage(ledger, e);
}

/* A line with no end is being written, or was cut short by a full disk. */
static int read_on(struct ledger *ledger, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(LEDGER_MAX);
    struct span line;

    int r = lseek(ledger->fd, ledger->read_bytes, SEEK_SET) < 0 ? -errno
                                                                : fd_read_all(ledger->fd, &text);
    if (r < 0) {
        return err_set(e, r, "read %s/ledger: %s", ledger->folder, strerror(-r));
    }
    for (struct span rest = buf_span(&text); memchr(rest.ptr, '\n', rest.len);) {
        span_split(&rest, '\n', &line);
        r = ledger->read_bytes == 0 ? read_heading(ledger, line, e) : read_deed(ledger, line, e);
        if (r < 0) {
            return r;
        }
        ledger->read_bytes += (off_t)line.len + 1;
    }
    return 0;
}

static char *folder_of(const struct vault *vault, const char *id) {
    return xasprintf("%s/ledgers/%s", vault_folder(vault), id);
}

int ledger_list(const struct vault *vault, struct strv *ids, struct err *e) {
    SCOPED(mem) char *folder = folder_of(vault, "");
    SCOPED(dir) DIR *dir = opendir(folder);

    if (!dir) {
        return errno == ENOENT ? 0 : err_sys(e, "list %s", folder);
    }
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        SCOPED(mem) char *path = xasprintf("%s/ledger", entry->d_name);
        if (faccessat(dirfd(dir), path, F_OK, 0) == 0 || (errno != ENOENT && errno != ENOTDIR)) {
            strv_add(ids, entry->d_name);
        }
    }
    strv_sort(ids);
    return 0;
}

int ledger_open(const struct vault *vault, const char *id, enum vault_access access,
                struct ledger **out, struct err *e) {
    SCOPED(ledger) struct ledger *ledger = xcalloc(1, sizeof *ledger);
    bool creates = access == VAULT_CREATE;

    *ledger = (struct ledger){xstrdup(id), folder_of(vault, id), .fd = -1};
    SCOPED(mem) char *path = xasprintf("%s/ledger", ledger->folder);
    if (creates && file_make_parents(path, 0700, e) < 0) {
        return e->code;
    }
    ledger->fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC | (creates ? O_CREAT : 0), 0600);
    if (ledger->fd < 0) {
        return err_sys(e, "open %s", path);
    }
    if (read_on(ledger, e) < 0) {
        return e->code;
    }
    *out = mem_take(&ledger);
    return 0;
}

void ledger_drop(struct ledger **ledger) {
    SCOPED(mem) struct ledger *gone = mem_take(ledger);

    if (gone) {
        for (size_t i = 0; i < gone->count; i++) {
            deed_drop(&gone->entries[i].deed);
        }
        fd_drop(&gone->fd);
        free(gone->entries);
        free(gone->folder);
        free(gone->id);
    }
}

int ledger_remove(const struct vault *vault, const char *id, uint64_t *freed_bytes, struct err *e) {
    SCOPED(mem) char *folder = folder_of(vault, id);

    return remove_tree(AT_FDCWD, folder, freed_bytes, e);
}

int ledger_hold(struct ledger *ledger, int64_t deadline_ms, const struct cancel *cancel,
                struct err *e) {
    while (flock(ledger->fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK) {
            return err_sys(e, "lock %s/ledger", ledger->folder);
        }
        if (clock_now_ms() >= deadline_ms) {
            return err_set(e, -EBUSY, "conversation %s is at work; wait for its turn to end",
                           ledger->id);
        }
        if (cancel_sleep(cancel, RETRY_MS, e) < 0) {
            return e->code;
        }
    }
    ledger->is_held = true;
    return read_on(ledger, e);
}

void ledger_release(struct ledger *ledger) {
    flock(ledger->fd, LOCK_UN);
    ledger->is_held = false;
}

int ledger_add(struct ledger *ledger, const struct deed *deed, struct err *e) {
    SCOPED(buf) struct buf text = BUF_INIT(LEDGER_MAX);
    struct deed dated = *deed;

    assert(ledger->is_held);
    dated.time_ms = deed->time_ms ? deed->time_ms : clock_wall_ms();
    SCOPED(json) json_t *json = deed_to_json(&dated);
    if (ledger->read_bytes == 0) {
        buf_printf(&text, HEADING "%d\n", VERSION);
    }
    json_write(&text, json);
    buf_add_char(&text, '\n');
    int r = ftruncate(ledger->fd, ledger->read_bytes) < 0
                ? -errno
                : fd_write_all(ledger->fd, buf_span(&text));
    /* A move's journal is closed next, and must not go before this has come. */
    if (r == 0 && deed_is_move(deed) && fdatasync(ledger->fd) < 0) {
        r = -errno;
    }
    return r < 0 ? err_set(e, r, "write %s/ledger: %s", ledger->folder, strerror(-r))
                 : read_on(ledger, e);
}

struct indices ledger_steps(const struct ledger *ledger, size_t first, unsigned places) {
    struct indices steps = {0};

    for (size_t i = first; i < ledger->count; i++) {
        if (PLACES(ledger->entries[i].place) & places) {
            indices_add(&steps, i);
        }
    }
    return steps;
}

const struct ledger_entry *ledger_latest(const struct ledger *ledger, enum deed_kind kind) {
    for (size_t i = ledger->count; i-- > 0;) {
        if (ledger->entries[i].deed.kind == kind) {
            return &ledger->entries[i];
        }
    }
    return NULL;
}

bool ledger_is_waiting(const struct ledger *ledger) {
    SCOPED(indices) struct indices waiting = ledger_steps(ledger, 0, PLACES(PLACE_WAITING));

    return waiting.count > 0;
}

int64_t ledger_time_ms(const struct ledger *ledger) {
    return ledger->count > 0 ? ledger->entries[ledger->count - 1].deed.time_ms : 0;
}
