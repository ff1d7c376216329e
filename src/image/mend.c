#include "image/mend.h"

#include "core/fd.h"
#include "core/mem.h"
#include "image/depot.h"
#include "image/limits.h"
#include "image/store.h"

struct layer {
    int root;
    struct strv implied; /* sorted */
};

struct stack {
    struct layer layers[IMAGE_LAYERS_MAX]; /* the uppermost first */
    size_t count;
    struct plot *plot;
    bool has_mended;
};

/* The layers whose folders overlayfs merges at some path, the uppermost first. */
struct merged {
    const struct layer *layers[IMAGE_LAYERS_MAX];
    size_t count;
    struct stat shown, meant;
};

static void stack_drop(struct stack *stack) {
    for (size_t i = 0; i < stack->count; i++) {
        fd_drop(&stack->layers[i].root);
        strv_drop(&stack->layers[i].implied);
    }
    plot_drop(&stack->plot);
}

static int stack_under(struct stack *stack, const struct slot *slot, struct buf *paths,
                       struct err *e) {
    struct layer *layer = &stack->layers[stack->count++];
    size_t start = paths->len;
    struct span path;

    layer->root = openat(slot->fd, DEPOT_LAYER_FILES, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (layer->root < 0) {
        return err_sys(e, "open the layer %s", slot->name);
    }
    if (slot_read_implied(slot, paths, e) < 0) {
        return e->code;
    }
    for (struct span rest = span_after(buf_span(paths), start); span_split(&rest, '\0', &path);) {
        strv_push(&layer->implied, xmemdup(path.ptr, path.len));
    }
    return 0;
}

static int by_text(const void *key, const void *item) {
    return strcmp(key, *(char *const *)item);
}

static bool implies(const struct layer *layer, const char *path) {
    const struct strv *paths = &layer->implied;

    return paths->items && bsearch(path, paths->items, paths->count, sizeof(char *), by_text);
}

/* From a folder to one in it. Each layer that is left has had a true folder at every step so far,
 * so no link is followed. An opaque folder hides the content of those below, and not their mode. */
static void descend(struct merged *merged, const char *path) {
    bool is_closed = false, is_meant = false;
    size_t count = 0;
    struct stat st;

    for (size_t i = 0; i < merged->count && !(is_closed && is_meant); i++) {
        const struct layer *layer = merged->layers[i];
        int r = fstatat(layer->root, path, &st, AT_SYMLINK_NOFOLLOW);
        if (r < 0 && errno == ENOENT) {
            continue;
        }
        if (r < 0 || !S_ISDIR(st.st_mode)) {
            break;
        }
        if (count == 0) {
            merged->shown = merged->meant = st;
        }
        if (!is_meant && !implies(layer, path)) {
            merged->meant = st;
            is_meant = true;
        }
        if (!is_closed) {
            merged->layers[count++] = layer;
            is_closed = plot_is_opaque(layer->root, path);
        }
    }
    merged->count = count;
}

/* Goes down to `path`. With a plot, adds to it each folder on the way, as it is meant to be.
 * Returns 1 if the last is shown with another mode. */
static int trace(const struct stack *stack, const char *path, struct plot *plot, struct err *e) {
    struct merged merged = {.count = stack->count};
    size_t len = 0;

    for (size_t i = 0; i < stack->count; i++) {
        merged.layers[i] = &stack->layers[i];
    }
    while (path[len]) {
        if (merged.count < 2) {
            return 0;
        }
        len += 1 + strcspn(path + len + 1, "/");
        SCOPED(mem) char *step = xmemdup(path, len);
        descend(&merged, step);
        struct tar_entry entry = {.mode = merged.meant.st_mode, .mtime = merged.meant.st_mtim};
        if (plot && plot_add_folder(plot, step, &entry, e) < 0) {
            return e->code;
        }
    }
    return merged.count > 0 && merged.shown.st_mode != merged.meant.st_mode;
}

static int mend_layer(struct stack *stack, const struct layer *layer, struct err *e) {
    for (size_t i = 0; i < layer->implied.count; i++) {
        if (trace(stack, layer->implied.items[i], NULL, e) > 0) {
            stack->has_mended = true;
            if (trace(stack, layer->implied.items[i], stack->plot, e) < 0) {
                return e->code;
            }
        }
    }
    return 0;
}

int mend(const struct slot *layers, size_t count, struct slot *draft, struct err *e) {
    SCOPED(buf) struct buf paths = BUF_INIT(IMAGE_FOLDER_NAMES_MAX);
    SCOPED(stack) struct stack stack = {0};
    struct budget budget = {0};

    int r = slot_begin(draft, &budget, &stack.plot, e);
    for (size_t i = count; r == 0 && i-- > 0;) {
        r = stack_under(&stack, &layers[i], &paths, e);
    }
    for (size_t i = 0; r == 0 && i + 1 < count; i++) {
        r = mend_layer(&stack, &stack.layers[i], e);
    }
    if (r < 0 || !stack.has_mended) {
        return r;
    }
    return slot_end(draft, stack.plot, e) < 0 ? e->code : 1;
}
