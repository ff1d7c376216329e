#include "runtime/native/origin.h"

#include "core/mem.h"
#include "runtime/native/root.h"

void origin_drop(struct origin *origin) {
    free(origin->name);
}

int origin_open(struct origin *origin, const struct launch *launch, struct err *e) {
    const char *image = launch->spec->image;

    if (*image && strcmp(image, ROOT_HOST) != 0) {
        return err_set(e, -ENOENT,
                       "the native sandbox has only the image \"" ROOT_HOST "\". For %s, use "
                       "--sandbox docker",
                       image);
    }
    origin->name = xstrdup(ROOT_HOST);
    return 0;
}

int origin_open_kept(struct origin *origin, struct storage *storage, const struct launch *launch,
                     struct err *e) {
    if (origin_open(origin, launch, e) < 0) {
        return e->code;
    }
    return storage->image ? 0 : storage_record_image(storage, ROOT_HOST, origin->name, e);
}
