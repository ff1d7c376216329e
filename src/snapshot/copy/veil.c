#include "snapshot/copy/veil.h"

#include "core/mem.h"
#include "fs/glob.h"

int veil_init(struct veil *veil, const struct exclusions *exclusions, struct err *e) {
    const struct strv *patterns = &exclusions->globs;

    veil->exclusions = exclusions;
    veil->globs = xcalloc(patterns->count + 1, sizeof(struct glob_set *));
    for (size_t i = 0; i < patterns->count; i++) {
        if (glob_compile(patterns->items[i], &veil->globs[i], e) < 0) {
            return e->code;
        }
    }
    return 0;
}

void veil_drop(struct veil *veil) {
    for (size_t i = 0; veil->globs && veil->globs[i]; i++) {
        glob_free(veil->globs[i]);
    }
    free(veil->globs);
    strv_drop(&veil->one_way);
}

bool veil_matches_glob(const struct veil *veil, const char *path) {
    bool is_gits = span_starts(span_of(path), ".git/") || strstr(path, "/.git/");

    for (size_t i = 0; veil->globs[i]; i++) {
        if ((!is_gits || strstr(veil->exclusions->globs.items[i], ".git")) &&
            glob_matches(veil->globs[i], path)) {
            return true;
        }
    }
    return false;
}

bool veil_matches(const struct veil *veil, const char *path) {
    return veil_matches_glob(veil, path) || strv_has(&veil->exclusions->paths, path);
}

static int compare_texts(const void *key, const void *item) {
    return strcmp(key, *(char *const *)item);
}

static char **find_one_way(const struct veil *veil, const char *path) {
    const struct strv *list = &veil->one_way;

    return list->count ? bsearch(path, list->items, list->count, sizeof path, compare_texts) : NULL;
}

static bool is_held_back(const struct veil *veil, const char *path) {
    return veil_matches(veil, path) || find_one_way(veil, path);
}

static bool any_on_the_way(bool (*test)(const struct veil *, const char *), const struct veil *veil,
                           const char *path) {
    SCOPED(mem) char *part = xstrdup(path);

    while (!test(veil, part)) {
        char *slash = strrchr(part, '/');
        if (!slash) {
            return false;
        }
        *slash = '\0';
    }
    return true;
}

bool veil_hides(const struct veil *veil, const char *path) {
    return any_on_the_way(veil_matches_glob, veil, path);
}

bool veil_holds_back(const struct veil *veil, const char *path) {
    return any_on_the_way(is_held_back, veil, path);
}

void veil_lift(struct veil *veil, const char *path) {
    struct strv *list = &veil->one_way;
    char **item = find_one_way(veil, path);

    if (item) {
        free(*item);
        memmove(item, item + 1, (size_t)(list->items + list->count-- - item) * sizeof *item);
    }
}
