#include "image/slot.h"

#include <sys/file.h>

#include "base/text.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "core/removal.h"
#include "image/depot.h"
#include "image/limits.h"
#include "image/unpack.h"

#define NOTE "note.json"
#define IMPLIED "implied"
#define RETRY_MS 50

void slot_drop(struct slot *slot) {
    if (slot->fd >= 0) {
        flock(slot->fd, LOCK_UN); /* a child that has not yet run its program shares the lock */
    }
    fd_drop(&slot->fd);
}

/* A name is only the start of a digest, so the whole is compared. -ENOENT if it is not there. */
static int hold_stored(const struct depot *depot, struct slot *slot, struct err *e) {
    SCOPED(json) json_t *note = NULL;
    char name[sizeof slot->name];

    snprintf(name, sizeof name, "%.*s", SLOT_NAME_LEN, digest_hex(slot->digest));
    SCOPED(fd) int fd = depot_hold(depot, "layers", name, LOCK_SH, e);
    if (fd < 0) {
        return fd;
    }
    if (depot_load(fd, NOTE, &note, e) < 0 ||
        strcmp(json_get_text(note, "digest"), slot->digest) != 0) {
        return err_set(e, -EEXIST,
                       "%s/layers/%s is damaged, or is another layer. Remove the images that have "
                       "it, with `hutch image rm`",
                       depot->path, name);
    }
    slot_drop(slot);
    memcpy(slot->name, name, sizeof name);
    slot->fd = fd_take(&fd);
    slot->is_draft = false;
    slot->bytes = json_get_count(note, "size");
    return 0;
}

static int try_claim(struct slot *slot, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(mem) char *path = xasprintf("tmp/%s", slot->name);

    if (depot_open(DEPOT_CREATE, &depot, e) < 0) {
        return e->code;
    }
    int r = *slot->digest ? hold_stored(&depot, slot, e) : -ENOENT;
    if (r != -ENOENT) {
        return r;
    }
    if (mkdirat(depot.fd, path, 0700) < 0 && errno != EEXIST) {
        return err_sys(e, "make the folder %s/%s", depot.path, path);
    }
    /* A collector removes its prey with no lock but the prey's own. */
    SCOPED(fd) int fd = depot_hold(&depot, "tmp", slot->name, LOCK_EX, e);
    if (fd < 0 || faccessat(depot.fd, path, F_OK, 0) < 0) {
        return fd >= 0 || fd == -ENOENT ? -EWOULDBLOCK : fd;
    }
    slot->fd = fd_take(&fd);
    slot->is_draft = true;
    return 1;
}

int slot_claim(struct slot *slot, const char *digest, const struct cancel *cancel, struct err *e) {
    int r;

    *slot = SLOT_INIT;
    if (digest) {
        snprintf(slot->digest, sizeof slot->digest, "%s", digest);
        snprintf(slot->name, sizeof slot->name, "%.*s", SLOT_NAME_LEN, digest_hex(digest));
    } else {
        text_random_id(slot->name, sizeof slot->name);
    }
    while ((r = try_claim(slot, e)) == -EWOULDBLOCK) {
        if (cancel_sleep(cancel, RETRY_MS, e) < 0) {
            return e->code;
        }
    }
    return r;
}

/* A process that died may have left its work there. */
int slot_begin(struct slot *slot, struct budget *budget, struct plot **out, struct err *e) {
    return remove_tree(slot->fd, DEPOT_LAYER_FILES, NULL, e) < 0
               ? e->code
               : plot_make(slot->fd, DEPOT_LAYER_FILES, budget, out, e);
}

int slot_end(struct slot *slot, struct plot *plot, struct err *e) {
    SCOPED(buf) struct buf implied = BUF_INIT(IMAGE_FOLDER_NAMES_MAX);
    SCOPED(buf) struct buf note = BUF_INIT(KIB);

    buf_printf(&note, "{\"digest\":\"%s\",\"size\":%llu}", slot->digest,
               (unsigned long long)slot->bytes);
    if (plot_finish(plot, &implied, e) < 0 ||
        file_write(slot->fd, IMPLIED, O_CREAT | O_TRUNC, buf_span(&implied), e) < 0) {
        return e->code;
    }
    return file_write(slot->fd, NOTE, O_CREAT | O_TRUNC, buf_span(&note), e);
}

int slot_unpack(struct slot *slot, struct source source, struct budget *budget,
                const struct cancel *cancel, struct err *e) {
    SCOPED(plot) struct plot *plot = NULL;
    SCOPED(tar) struct tar *tar = NULL;
    char digest[DIGEST_SIZE];

    if (slot_begin(slot, budget, &plot, e) < 0 ||
        tar_open(source, slot->digest, budget, cancel, &tar, e) < 0 || unpack(tar, plot, e) < 0) {
        return e->code;
    }
    slot->bytes = tar_finish(tar, digest);
    if (*slot->digest && digest_expect(digest, slot->digest, e) < 0) {
        return e->code;
    }
    memcpy(slot->digest, digest, sizeof digest);
    return slot_end(slot, plot, e);
}

int slot_commit(struct slot *slot, struct err *e) {
    SCOPED(depot) struct depot depot = DEPOT_INIT;
    SCOPED(mem) char *from = xasprintf("tmp/%s", slot->name);
    SCOPED(mem) char *to = xasprintf("layers/%.*s", SLOT_NAME_LEN, digest_hex(slot->digest));

    if (depot_open(DEPOT_CHANGE, &depot, e) < 0) {
        return e->code;
    }
    slot_drop(slot);
    if (renameat(depot.fd, from, depot.fd, to) < 0 && errno != ENOTEMPTY && errno != EEXIST) {
        return err_sys(e, "make %s/%s", depot.path, to);
    }
    return hold_stored(&depot, slot, e);
}

int slot_read_implied(const struct slot *slot, struct buf *out, struct err *e) {
    return file_read(slot->fd, IMPLIED, out, e);
}
