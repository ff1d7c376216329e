#include "runtime/docker/built.h"

#include <sys/stat.h>

#include "base/paths.h"
#include "core/fd.h"
#include "core/file.h"
#include "core/mem.h"
#include "image/store.h"
#include "runtime/docker/engine.h"
#include "runtime/docker/recipe.h"

#define KEPT_SECONDS ((time_t)BUILT_KEPT_DAYS * 24 * 60 * 60)

static char *path_of(const char *tag) {
    SCOPED(mem) char *data = paths_data();
    return xasprintf("%s/builds/%s", data, tag);
}

void built_note_use(const char *image) {
    SCOPED(mem) char *path = path_of(strchr(image, ':') + 1);
    struct err ignored;

    if (utimensat(AT_FDCWD, path, NULL, 0) < 0 && file_make_parents(path, 0700, &ignored) == 0) {
        file_write(AT_FDCWD, path, O_CREAT, span_of(""), &ignored);
    }
}

static struct strv find_due(bool takes_recent) {
    SCOPED(mem) char *folder = path_of("");
    SCOPED(dir) DIR *dir = opendir(folder);
    struct strv tags = {0};
    struct stat st;

    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *name = entry->d_name;
        if (!name[strspn(name, "0123456789abcdef")] && fstatat(dirfd(dir), name, &st, 0) == 0 &&
            (takes_recent || st.st_mtime < time(NULL) - KEPT_SECONDS)) {
            strv_add(&tags, name);
        }
    }
    return tags;
}

/* Returns 1 if it is gone. */
static int remove_from_engine(struct engine *engine, const char *tag, const struct cancel *cancel,
                              struct err *e) {
    SCOPED(mem) char *path = xasprintf("/images/" RECIPE_REPOSITORY ":%s", tag);

    int r =
        engine_call(engine, &(struct engine_request){"DELETE", path, .cancel = cancel}, NULL, e);
    return r == 0 || r == -ENOENT ? 1 : r == -EBUSY ? 0 : err_wrap(e, "remove an old build");
}

static int remove_all(const struct strv *tags, const struct built_order *order, size_t *count,
                      struct err *e) {
    SCOPED(engine) struct engine engine = ENGINE_INIT;

    for (size_t i = 0; i < tags->count; i++) {
        SCOPED(mem) char *name = xasprintf(RECIPE_REPOSITORY ":%s", tags->items[i]);
        if (image_unname(name, e) < 0) {
            return e->code;
        }
    }
    if (engine_open_usual(&engine, order->cancel, e) < 0) {
        notify(order->notifier, NOTICE_INFO, "the engine keeps its old builds for now: %s", e->msg);
        return 0;
    }
    for (size_t i = 0; i < tags->count; i++) {
        SCOPED(mem) char *path = path_of(tags->items[i]);
        int r = remove_from_engine(&engine, tags->items[i], order->cancel, e);
        if (r < 0) {
            return r;
        }
        *count += r > 0 && unlink(path) == 0;
    }
    return 0;
}

int built_prune(const struct built_order *order, size_t *count, struct err *e) {
    SCOPED(strv) struct strv tags = find_due(order->takes_recent);

    *count = order->is_dry_run ? tags.count : 0;
    return order->is_dry_run || tags.count == 0 ? 0 : remove_all(&tags, order, count, e);
}
